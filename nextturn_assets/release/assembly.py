"""Writes a release beside the kept ones. It appears whole or not at all, and is never changed afterwards."""

import shutil
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import msgspec

from nextturn_assets.engine.cache import Chart, Check, Entry
from nextturn_assets.engine.code import library_version
from nextturn_assets.engine.files import TEMPORARY, flush, sha256_of, temporary_in, write_json
from nextturn_assets.engine.promises import require, run_checks
from nextturn_assets.engine.tables import Shards
from nextturn_assets.engine.work import Work
from nextturn_assets.release.card import CARD, check_notice
from nextturn_assets.release.charts import svg
from nextturn_assets.release.manifest import LICENCE_NOTICE, MANIFEST, Manifest, Origin, Split, Step
from nextturn_assets.release.shelf import Shelf


def origin_of(entry: Entry) -> Origin:
    return Origin(entry.record.notes["name"], entry.record.notes["revision"], entry.record.digest)


def step_of(work: Work, stage: str) -> Step:
    record = work.inputs[stage].record
    return Step(stage, record.rows, dict(sorted(record.rejected.items())))


def libraries_of(work: Work) -> dict[str, str]:
    parts = {part for entry in work.inputs.values() for part in entry.record.recipe if part.startswith("library ")}
    return {name: library_version(name) for name in sorted({"nextturn", *(part.split()[1] for part in parts)})}


def funnel_chart(manifest: Manifest, unit: str) -> Chart:
    kept = {"source": manifest.rows_in} | {step.stage: step.kept for step in manifest.funnel}
    return Chart("funnel", f"{unit} left after each stage", {"kept": kept})


def name_shards(splits: Mapping[str, tuple[str, Shards]]) -> tuple[dict[str, Split], dict[str, Path]]:
    """From each split's file prefix and shards: its manifest entry, and each file's source by its name."""
    entries: dict[str, Split] = {}
    files: dict[str, Path] = {}
    for split, (prefix, shards) in splits.items():
        # `datasets` cannot load an empty split.
        if paths := [path for path, size in zip(shards.paths, shards.sizes, strict=True) if size]:
            names = [f"{prefix}-{number:05}-of-{len(paths):05}.parquet" for number in range(len(paths))]
            entries[split] = Split(len(shards), names)
            files |= zip(names, paths, strict=True)
    return entries, files


def assemble(
    work: Work,
    manifest: Manifest,
    card: str,
    files: Mapping[str, Any],
    charts: Iterable[Chart],
    check: Callable[[], list[Check]],
) -> None:
    """`files` holds, by name, a path to copy, a text, or a function that writes the file.

    The promises are checked while the draft is written, and a broken one discards it.
    """
    notice = SimpleNamespace(licence_notice=lambda: check_notice(manifest, card))
    work.record.charts = list(charts)
    contents = {**files, CARD: card, **{f"charts/{chart.name}.svg": svg(chart) for chart in work.record.charts}}

    shelf = Shelf(work.data_dir, manifest.dataset)
    for abandoned in shelf.folder.glob(f"{TEMPORARY}*/"):
        shutil.rmtree(abandoned)
    draft = temporary_in(shelf.folder)
    try:
        with ThreadPoolExecutor(4) as threads:
            checksums = threads.map(_put, (draft / name for name in contents), contents.values())
            work.record.checks = require([*check(), *run_checks([LICENCE_NOTICE], notice)])
            manifest.sha256 = dict(sorted(zip(contents, checksums, strict=True)))
        write_json(draft / MANIFEST, manifest)
        flush(draft / MANIFEST)
        folder = _place(draft, manifest.sha256 | {MANIFEST: sha256_of(draft / MANIFEST)})
    finally:
        shutil.rmtree(draft, ignore_errors=True)

    for name in (*manifest.sha256, MANIFEST):
        work.track_outside(name, folder / name)
    work.record.rows = sum(split.rows for split in manifest.splits.values())
    work.record.preview = [{"split": name, "rows": f"{split.rows:,}"} for name, split in manifest.splits.items()]
    entries = {stage: entry.fingerprint for stage, entry in work.inputs.items()}
    work.record.notes |= {"release": folder.name, "entries": entries, **manifest.totals}


def public_settings(settings: Mapping[str, Any], **replaced: Any) -> dict[str, Any]:
    public: dict[str, Any] = msgspec.to_builtins({**settings, **replaced}, str_keys=True)
    return public


def _put(path: Path, content: Any) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        shutil.copyfile(content, path)
    elif isinstance(content, str):
        path.write_bytes(content.encode())
    else:
        content(path)
    flush(path)
    return sha256_of(path)


def _place(draft: Path, checksums: Mapping[str, str]) -> Path:
    """An equal release is reused. One that was altered since is left as it is, and the new one goes beside it."""
    for attempt in count(1):
        folder = draft.with_name(checksums[MANIFEST][:12] + (f"-{attempt}" if attempt > 1 else ""))
        if not folder.exists():
            draft.rename(folder)
            flush(folder.parent)
            break
        if all((folder / name).is_file() and sha256_of(folder / name) == wanted for name, wanted in checksums.items()):
            break
    return folder
