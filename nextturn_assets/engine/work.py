"""What a stage works with: its inputs as tables, and a way to run a function over shards and keep the results."""

import os
import shutil
import tempfile
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from nextturn_assets.engine.cache import RECORD, Cache, Entry, Record
from nextturn_assets.engine.files import TEMPORARY, FileState, content_digest, replacing, temporary_in, write_json
from nextturn_assets.engine.tables import Shards, tally
from nextturn_assets.engine.workers import THIS_PROCESS, Workers

PREVIEW_ROWS = 3
ROW_GROUP_BYTES = 16 << 20


@dataclass(frozen=True)
class Published:
    """A table to keep as Parquet, for people to read. Other tables are kept as Arrow files, which load faster."""

    table: pa.Table
    compression: str = "zstd"


Tables = Mapping[str, Any]
"""Tables by kind: `rows` is a stage's output, `rejected` its ledger, and any other kind is the stage's own."""


class Done(msgspec.Struct):
    """What one finished shard wrote. Kept beside the shard, so that an interrupted stage resumes."""

    files: list[FileState] = []
    rejected: dict[str, int] = {}
    columns: dict[str, str] = {}
    preview: list[dict[str, str]] = []


def shards_of(entry: Entry, kind: str = "rows") -> Shards:
    return Shards.of(entry.folder, entry.record.files, kind)


class Work:
    def __init__(
        self,
        folder: Path,
        record: Record,
        inputs: Mapping[str, Entry],
        workers: Workers,
        progress: Callable[[int], None],
    ) -> None:
        self.folder, self.record, self.inputs, self.workers = folder, record, inputs, workers
        self.data_dir = folder.parents[2]
        self._progress = progress
        self._shard_count = 0
        self._spooled: list[Path] = []
        folder.mkdir(parents=True, exist_ok=True)
        for leftover in (folder / RECORD, *folder.glob(f"{TEMPORARY}*")):
            leftover.unlink(missing_ok=True)

    def input(self, stage: str, kind: str = "rows") -> Shards:
        return shards_of(self.inputs[stage], kind)

    def output(self, kind: str = "rows") -> Shards:
        return Shards.of(self.folder, self.record.files, kind)

    def save(self, **tables: Any) -> None:
        self._keep(_write(self.folder, self._next_number(), tables))

    def map(
        self, function: Callable[..., Tables], items: Iterable[Any], *, threaded: bool = False, **shared: Any
    ) -> None:
        """Keep `function(item, **shared)` for each item, in order.

        A `threaded` function uses every core by itself, so on one machine it runs here and loads its model once.
        """
        workers = THIS_PROCESS if threaded and not self.workers.remote else self.workers
        running: deque[tuple[Any, list[Path]]] = deque()

        def collect() -> None:
            future, spooled = running.popleft()
            self._keep(future.result())
            for path in spooled:
                path.unlink()
            self._progress(self._shard_count - len(running))

        for item in items:
            task = partial(_run_shard, self.folder, self._next_number(), partial(function, item, **shared))
            running.append((workers.submit(task), self._spooled))
            self._spooled = []
            while len(running) > 3 * workers.count or (running and running[0][0].done()):
                collect()
        while running:
            collect()

    def spool(self, data: Any) -> Path:
        """Put bytes where workers can read them, until the item now being made is done."""
        path = temporary_in(self.folder)
        self._spooled.append(path)
        path.write_bytes(data)
        return path

    def copy_in(self, source: Path) -> None:
        with replacing(self.folder / source.name) as temporary:
            shutil.copyfile(source, temporary)
        self.record.files.append(FileState.of(self.folder / source.name, source.name))

    def track_outside(self, name: str, path: Path, state: FileState | None = None) -> None:
        """Make a file outside the cache part of this entry."""
        place = os.path.relpath(path, self.folder) if path.is_relative_to(self.data_dir) else str(path)
        self.record.outside[name] = msgspec.structs.replace(state or FileState.of(path, ""), path=place)

    def finish(self) -> Entry:
        record = self.record
        # Without the ledger: other rejections with the same rows recompute nothing downstream.
        content = {file.path: file for file in record.files if not file.path.startswith("_rejected")}
        record.digest = content_digest(record.outside or content)
        record.rows = record.rows or len(self.output())
        write_json(self.folder / RECORD, record)
        return Entry(self.folder, record)

    def _next_number(self) -> int:
        self._shard_count += 1
        return self._shard_count - 1

    def _keep(self, done: Done) -> None:
        record = self.record
        record.files += done.files
        record.rejected = dict(Counter(record.rejected) + Counter(done.rejected))
        record.columns = record.columns or done.columns
        record.preview = record.preview or done.preview


@contextmanager
def scratch_work(inputs: Mapping[str, Entry]) -> Iterator[Work]:
    """For running a stage's code outside any build, in this process and a temporary folder."""
    with tempfile.TemporaryDirectory() as scratch:
        yield Work(Cache(Path(scratch)).folder("scratch", "0"), Record(recipe={}), inputs, THIS_PROCESS, lambda _: None)


def _run_shard(folder: Path, number: int, compute: Callable[[], Tables]) -> Done:
    marker = folder / f"_shard-{number:05}.done"
    with suppress(OSError, ValueError):
        done = msgspec.json.decode(marker.read_bytes(), type=Done)
        if all(file.intact(folder) for file in done.files):
            return done
    done = _write(folder, number, compute())
    write_json(marker, done)
    return done


def _write(folder: Path, number: int, tables: Tables) -> Done:
    done = Done()
    for kind, output in tables.items():
        published = isinstance(output, Published)
        table = output.table if published else output
        # Parquet readers pass over names that start with an underscore, so a stage's folder loads as its rows.
        name = f"{'' if kind == 'rows' else '_'}{kind}-{number:05}.{'parquet' if published else 'arrow'}"
        with replacing(folder / name) as temporary:
            if published:
                _write_parquet(table, temporary, output.compression)
            else:
                with pa.OSFile(str(temporary), "wb") as file, pa.ipc.new_file(file, table.schema) as writer:
                    writer.write_table(table.combine_chunks())
        done.files.append(FileState.of(folder / name, name, len(table)))
        if kind == "rejected":
            done.rejected = tally(table["reason"])
        elif kind == "rows":
            done.columns = {field.name: str(field.type) for field in table.schema}
            first = table.slice(0, PREVIEW_ROWS).to_pylist()
            done.preview = [{column: _glimpse(value) for column, value in row.items()} for row in first]
    return done


def _write_parquet(table: pa.Table, path: Path, compression: str) -> None:
    group_rows = max(1, len(table) * ROW_GROUP_BYTES // max(1, table.nbytes))
    # Dictionaries and statistics of long texts cost time and save nothing.
    options = {"use_dictionary": False, "write_statistics": False}
    pq.write_table(table.combine_chunks(), path, group_rows, compression=compression, **options)


def _glimpse(value: object, limit: int = 200) -> str:
    text = str(value)
    return text if len(text) <= limit else text[:limit] + "…"
