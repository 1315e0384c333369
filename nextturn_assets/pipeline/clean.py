"""Frees space. It deletes only what nextturn wrote, and a release only when asked."""

from typing import Any

from filelock import FileLock, Timeout

from nextturn_assets.engine.cache import Cache, remove_entry
from nextturn_assets.errors import NextturnError
from nextturn_assets.pipeline.graph import STAGES
from nextturn_assets.release.shelf import Shelf
from nextturn_assets.settings import DATASETS


def clean(cache: Cache, *, whole_cache: bool, old_releases: bool) -> dict[str, Any]:
    report: dict[str, Any] = {"bytes_freed": 0, "cache_entries": 0, "releases": []}
    for dataset in DATASETS if cache.data_dir.exists() else ():
        try:
            with FileLock(cache.lock_file(dataset), blocking=False):
                _clean_cache(cache, dataset, whole_cache, report)
                shelf = Shelf(cache.data_dir, dataset)
                for id in shelf.ids() if old_releases and shelf.link.exists() else ():
                    if id != shelf.link.resolve().name:
                        report["bytes_freed"] += shelf.remove(id)
                        report["releases"].append(f"{dataset}/{id}")
        except Timeout:
            raise NextturnError(f"A build of {dataset} is running. Clean when it has finished.") from None
    return report


def _clean_cache(cache: Cache, dataset: str, whole_cache: bool, report: dict[str, Any]) -> None:
    release = cache.current(f"{dataset}_release")
    explains_release = release.record.notes["entries"] if release else {}
    for stage in (name for name, stage in STAGES.items() if stage.dataset == dataset):
        link = cache.link(stage)
        in_use = () if whole_cache else (link.resolve().name, explains_release.get(stage))
        for folder in [folder for folder in cache.folders(stage) if folder.name not in in_use]:
            report["bytes_freed"] += remove_entry(folder)
            report["cache_entries"] += 1
        if link.is_symlink() and not link.exists():
            link.unlink()
