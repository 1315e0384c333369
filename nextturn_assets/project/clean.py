"""Frees space. It deletes only what nextturn recorded writing, never through a link, and a release only when asked."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from nextturn_assets.engine.cache import Cache, remove_entry, written_files
from nextturn_assets.engine.files import sha256_of
from nextturn_assets.engine.links import reached_directly
from nextturn_assets.engine.locks import locked
from nextturn_assets.errors import NextturnError
from nextturn_assets.project.project import Project
from nextturn_assets.recipes.registry import recipes
from nextturn_assets.release.manifest import MANIFEST, Release
from nextturn_assets.release.shelf import Shelf


class Cleaned(msgspec.Struct):
    dry_run: bool
    bytes_freed: int = 0
    cache_entries: int = 0
    releases: list[str] = []
    remarks: list[str] = []


def clean(project: Project, *, whole_cache: bool, old_releases: bool, dry_run: bool) -> Cleaned:
    report = Cleaned(dry_run)
    if not project.data_dir.exists():
        return report
    with ExitStack() as locks:
        for dataset in recipes():
            locks.enter_context(locked(project.data_dir, dataset, when_held=_refuse))
        for folder in list(_unused_entries(project.cache, whole_cache)):
            if names := written_files(folder):
                report.cache_entries += 1
                report.bytes_freed += sum((folder / name).stat().st_size for name in names)
                if not dry_run:
                    remove_entry(folder)
        for shelf in map(project.shelf, recipes() if old_releases else ()):
            for id in _old_releases(shelf, report):
                files = _own_files(shelf.folder / id)
                report.releases.append(f"{shelf.dataset}/{id}")
                report.bytes_freed += sum(file.stat().st_size for file in files)
                if not dry_run:
                    _remove(files, shelf.folder)
    return report


def _refuse() -> None:
    raise NextturnError("A build is running. Clean when it has finished.")


def _unused_entries(cache: Cache, whole_cache: bool) -> Iterator[Path]:
    stages = [folder.name for folder in cache.root.glob("*/")]
    current = {stage: cache.current(stage) for stage in stages}
    in_use = {
        fingerprint
        for it in current.values()
        if it
        for fingerprint in (it.fingerprint, *it.record.notes.get("entries", {}).values())
    }
    for stage in stages:
        for folder in cache.folders(stage):
            # Where a copy of the project lost the link, any finished entry may be the current one.
            needed = folder.name in in_use or (current[stage] is None and cache.entry(folder))
            if (whole_cache or not needed) and folder.is_dir() and reached_directly(folder, cache.root):
                yield folder


def _old_releases(shelf: Shelf, report: Cleaned) -> list[str]:
    current, built = shelf.current_id(), [build.release for build in shelf.history()]
    if current is None or not reached_directly(shelf.folder, shelf.data_dir):
        cause = f"release/{shelf.dataset} leads to none of them" if current is None else "they lie behind a link"
        report.remarks += [f"No {shelf.dataset} release is removed, because {cause}."] if shelf.ids() else []
        return []
    # A link beside the releases is the user's way of marking one.
    marked = {
        it.resolve().name for folder in (shelf.folder, shelf.link.parent) for it in folder.iterdir() if it.is_symlink()
    }
    return [id for id in shelf.ids() if id in built and id not in (current, built[-1], *marked)]


def _own_files(folder: Path) -> list[Path]:
    """Those that are still as the manifest lists them, and then the manifest."""
    listed = {folder / name: checksum for name, checksum in Release.at(folder).manifest.sha256.items()}
    own = [it for it in listed if it.is_file() and reached_directly(it, folder) and sha256_of(it) == listed[it]]
    return [*own, folder / MANIFEST]


def _remove(files: list[Path], root: Path) -> None:
    for file in files:
        file.unlink()
        with suppress(OSError):
            for parent in file.relative_to(root).parents[:-1]:
                (root / parent).rmdir()
