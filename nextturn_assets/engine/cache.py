"""Cache entries: one folder for each stage and fingerprint, complete once its record is written."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from nextturn_assets.engine.files import TEMPORARY, FileState, point, write_json

RECORD = "_record.json"
_SHARD = re.compile(r"_?[a-z_]+-\d{5,}\.(arrow|parquet|jsonl|done)")


class Check(msgspec.Struct, frozen=True):
    """The outcome of one promise. `passed` is None where it could not be checked."""

    name: str
    passed: bool | None
    detail: str


class Chart(msgspec.Struct, frozen=True):
    """Counts by series and label."""

    name: str
    title: str
    series: dict[str, dict[str, int]]


class Record(msgspec.Struct, kw_only=True):
    recipe: dict[str, str]
    """What the fingerprint covers, part by part, so that `status` can say which part changed."""
    digest: str = ""
    files: list[FileState] = []
    outside: dict[str, FileState] = {}
    """Files that the entry stands for but does not hold: sources and releases."""
    rows: int = 0
    rejected: dict[str, int] = {}
    columns: dict[str, str] = {}
    preview: list[dict[str, str]] = []
    notes: dict[str, Any] = {}
    checks: list[Check] = []
    charts: list[Chart] = []
    seconds: float = 0


class Entry(msgspec.Struct, frozen=True):
    folder: Path
    record: Record

    @classmethod
    def at(cls, folder: Path) -> "Entry | None":
        try:
            return cls(folder, msgspec.json.decode((folder / RECORD).read_bytes(), type=Record))
        except (OSError, ValueError):
            return None

    @property
    def fingerprint(self) -> str:
        return self.folder.name

    def intact(self) -> bool:
        files = (*self.record.files, *self.record.outside.values())
        signatures = [file.signature for file in files]
        intact = all(file.intact(self.folder) for file in files)
        if intact and signatures != [file.signature for file in files]:
            # Or else files that were only touched or copied would be read again by every command.
            with suppress(OSError):
                write_json(self.folder / RECORD, self.record)
        return intact


class Cache:
    def __init__(self, data_dir: Path) -> None:
        self.data_dir = data_dir.resolve()

    def folder(self, stage: str, fingerprint: str) -> Path:
        return self.data_dir / "cache" / stage / fingerprint

    def folders(self, stage: str) -> Iterator[Path]:
        return self.data_dir.glob(f"cache/{stage}/" + "[0-9a-f]" * 32)

    def link(self, stage: str) -> Path:
        return self.data_dir / "assets" / stage

    def current(self, stage: str) -> Entry | None:
        """The entry that was last materialized."""
        return Entry.at(self.link(stage).resolve())

    def make_current(self, stage: str, entry: Entry) -> None:
        point(self.link(stage), entry.folder)

    def lock_file(self, name: str) -> Path:
        return self.data_dir / "locks" / f"{name}.lock"


def remove_entry(folder: Path) -> int:
    """Delete what nextturn wrote in an entry's folder, and return the bytes freed."""
    entry = Entry.at(folder)
    names = [RECORD, *(file.path for file in (entry.record.files if entry else ()))]
    names += [file.name for file in folder.iterdir() if file.name.startswith(TEMPORARY) or _SHARD.fullmatch(file.name)]
    freed = 0
    for name in names:
        with suppress(FileNotFoundError):
            freed += (folder / name).stat().st_size
            (folder / name).unlink()
    with suppress(OSError):
        folder.rmdir()
    return freed
