"""Parquet shards as rows, and rows as JSON Lines."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import pyarrow.parquet as pq


def rows_in(files: Iterable[Path], columns: Sequence[str] | None = None) -> Iterator[dict[str, Any]]:
    for file in files:
        for batch in pq.ParquetFile(file).iter_batches(256, columns=columns):
            yield from batch.to_pylist()


def write_lines(stream: BinaryIO, rows: Iterable[Any]) -> int:
    count = 0
    for row in rows:
        stream.write(json_line(row))
        count += 1
    return count


def json_line(row: Any) -> bytes:
    line = msgspec.json.encode(row)
    # Python's splitlines and some editors would end the line at these.
    for character in "\x85\u2028\u2029":
        if (encoded := character.encode())[-1:] in line:
            line = line.replace(encoded, b"\\u%04x" % ord(character))
    return line + b"\n"
