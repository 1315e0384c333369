"""Cuts source files into pieces of whole records, so that one large file keeps many workers busy."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from nextturn_assets.engine.work import Work
from nextturn_assets.errors import NextturnError
from nextturn_assets.labels import plain_name
from nextturn_assets.sources.archives import SourceFile, check_expansion
from nextturn_assets.sources.syntax import HEAD_BYTES, Csv, JsonObjects, Syntax, detect

PIECE_BYTES = 16 << 20
"""Also the limit on one record."""


@dataclass(frozen=True)
class Piece:
    file: SourceFile
    syntax: Syntax | None
    """None for Parquet, whose pieces are Arrow streams."""
    offset: int
    """In the unpacked file: bytes, or rows for Parquet."""
    size: int
    spooled: Path | None = None

    def data(self) -> bytes:
        with (self.spooled or self.file.path).open("rb") as stream:
            stream.seek(0 if self.spooled else self.offset)
            return stream.read(self.size)


def cut(work: Work, files: Iterable[SourceFile], known_fields: Set[str]) -> Iterator[list[Piece]]:
    """Each list is one shard's work. Where the cuts fall depends on the bytes alone."""
    shard: list[Piece] = []
    empty = True
    for file in files:
        parquet = file.inner_name.suffix == ".parquet"
        for piece in _cut_parquet(work, file, known_fields) if parquet else _cut_text(work, file, known_fields):
            empty = False
            shard.append(piece)
            if sum(piece.size for piece in shard) >= PIECE_BYTES // 2 or len(shard) >= 500:
                yield shard
                shard = []
    if empty:
        raise NextturnError("The source holds no records.")
    if shard:
        yield shard


def _cut_text(work: Work, file: SourceFile, known_fields: Set[str]) -> Iterator[Piece]:
    syntax, offset = detect(file, known_fields)
    # Remote workers share the data folder and perhaps nothing else.
    if file.packed or (work.workers.remote and not file.path.resolve().is_relative_to(work.data_dir)):
        with file.open() as read:
            read(offset)
            data = read(PIECE_BYTES)
            while len(data) == PIECE_BYTES:
                size = _whole_records(file, syntax, offset, data)
                yield Piece(file, syntax, offset, size, work.spool(memoryview(data)[:size]))
                offset += size
                data = data[size:] + read(size)
        size = _last_records(file, syntax, offset, data)
        yield Piece(file, syntax, offset, size, work.spool(memoryview(data)[:size]))
        return
    total = file.path.stat().st_size
    while total - offset >= PIECE_BYTES:
        # Most cuts can be found from the end of the window, without reading the rest.
        skipped = max(0, PIECE_BYTES - HEAD_BYTES)
        end = syntax.last_end(Piece(file, syntax, offset + skipped, PIECE_BYTES - skipped).data(), aligned=False)
        window = Piece(file, syntax, offset, PIECE_BYTES)
        size = skipped + end if end else _whole_records(file, syntax, offset, window.data())
        yield Piece(file, syntax, offset, size)
        offset += size
    rest = Piece(file, syntax, offset, total - offset).data()
    yield Piece(file, syntax, offset, _last_records(file, syntax, offset, rest))


def _whole_records(file: SourceFile, syntax: Syntax, offset: int, data: bytes) -> int:
    if size := syntax.last_end(data, aligned=True):
        return size
    raise too_long(f"{file.name}, line {file.line_at(offset)}")


def _last_records(file: SourceFile, syntax: Syntax, offset: int, data: bytes) -> int:
    if isinstance(syntax, Csv) and (end := syntax.last_end(data + b"\n", aligned=True)) <= len(data):
        raise NextturnError(
            f"{file.name} is cut off inside the record that starts on line {file.line_at(offset + end)}: "
            "a quote is never closed. Get a whole copy of it."
        )
    if isinstance(syntax, JsonObjects) and syntax.in_array:
        if not data.rstrip().endswith(b"]"):
            raise NextturnError(f"{file.name} is cut off: its array is never closed. Get a whole copy of it.")
        return len(data.rstrip()) - 1
    return len(data)


def _cut_parquet(work: Work, file: SourceFile, known_fields: Set[str]) -> Iterator[Piece]:
    def piece(batches: list[pa.RecordBatch]) -> Piece:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batches[0].schema) as writer:
            writer.write_table(pa.Table.from_batches(batches))
        data = sink.getvalue()
        return Piece(file, None, offset, len(data), work.spool(data))

    try:
        source = pa.BufferReader(b"".join(file.blocks())) if file.packed else file.path
        parquet = pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
        groups = [parquet.metadata.row_group(number) for number in range(parquet.num_row_groups)]
        check_expansion(file.name, file.path, sum(group.total_byte_size for group in groups))
        columns = [name for name in parquet.schema_arrow.names if plain_name(name) in known_fields]
        batches, offset, size, expanded = [], 0, 0, 0
        for batch in parquet.iter_batches(128, columns=columns or None):
            batches.append(batch)
            size += (weight := batch.get_total_buffer_size())
            if weight > PIECE_BYTES and any(batch.slice(row, 1).nbytes > PIECE_BYTES for row in range(len(batch))):
                raise too_long(f"{file.name}, near row {offset + sum(map(len, batches))}")
            if size >= PIECE_BYTES // 2:
                check_expansion(file.name, file.path, expanded := expanded + size)
                yield piece(batches)
                batches, offset, size = [], offset + sum(map(len, batches)), 0
        if batches:
            yield piece(batches)
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise NextturnError(f"{file.name} is not a readable Parquet file ({error}). Get a whole copy of it.") from None


def too_long(place: str) -> NextturnError:
    return NextturnError(
        f"{place}: a record is longer than the limit of {PIECE_BYTES >> 20} MiB, or a quote or bracket is never closed."
    )
