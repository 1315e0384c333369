"""Reads one piece as typed records or as a table of strings, with errors that name the line."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

import msgspec
import pyarrow as pa
import pyarrow.csv

from nextturn_assets.engine.tables import is_blank
from nextturn_assets.errors import NextturnError, some
from nextturn_assets.labels import plain_name
from nextturn_assets.sources.pieces import Piece
from nextturn_assets.sources.syntax import Csv, JsonLines, JsonObjects

Record = TypeVar("Record", bound=msgspec.Struct)
MAX_NESTING = 400
_HALF_PAIR = re.compile("[\ud800-\udfff]")
_GAP = re.compile(r"[\s,\ufeff]*")


class Records:
    def __init__(self, piece: Piece) -> None:
        self.piece = piece
        self.name = piece.file.name
        self._data = piece.data()

    @cached_property
    def fields(self) -> list[str]:
        """The field names as the file spells them: for JSON, those of the first records."""
        syntax = self.piece.syntax
        if isinstance(syntax, Csv):
            return list(syntax.header)
        if syntax is None:
            return list(self._arrow.column_names)
        keys: dict[str, Any] = {}
        with suppress(ValueError, RecursionError):  # the sample ends inside a record
            for _, record in islice(self._objects(self._data[: 1 << 16].decode(errors="ignore"), strict=False), 50):
                keys |= record
        return list(keys or next((record for _, record in self._objects(self._text) if record), {}))

    def table(self, columns: Sequence[str]) -> pa.Table:
        """Those of the columns that the file has, as strings. A null is blank; only an absent key is null."""
        names = {plain_name(field): field for field in self.fields}
        counts = Counter(map(plain_name, self.fields))
        if repeated := [name for name in columns if counts[name] > 1]:
            raise NextturnError(f"{self.name} has more than one column called {some(repeated)}.")
        if isinstance(self.piece.syntax, Csv):
            return self._csv(self.piece.syntax, [name for name in columns if name in names])
        if self.piece.syntax is None:
            try:
                return pa.table(
                    {
                        name: self._arrow[names[name]].cast(pa.string()).fill_null("")
                        for name in columns
                        if name in names
                    }
                )
            except pa.ArrowException as error:
                raise NextturnError(f"{self.name} has a column that cannot be read as text: {error}") from None
        fields = [(name, str | int | float | bool | None | msgspec.UnsetType, msgspec.UNSET) for name in columns]
        rows = self.typed(msgspec.defstruct("Row", fields))
        cells = {name: [getattr(row, name) for row in rows] for name in columns}
        return pa.table(
            {
                name: pa.array(
                    [None if cell is msgspec.UNSET else "" if cell is None else str(cell) for cell in column],
                    pa.string(),
                )
                for name, column in cells.items()
                if any(cell is not msgspec.UNSET for cell in column)
            }
        )

    def typed(self, kind: type[Record]) -> list[Record]:
        syntax, names = self.piece.syntax, kind.__struct_encode_fields__
        rows: Iterator[tuple[int, Any]]
        if isinstance(syntax, Csv):
            rows = enumerate(self.table(names).to_pylist())
        elif syntax is None:
            rows = enumerate(self._arrow.select([f for f in self.fields if plain_name(f) in names]).to_pylist())
        else:
            if all(field in names or plain_name(field) not in names for field in self.fields):
                try:
                    if isinstance(syntax, JsonObjects) and syntax.in_array:
                        array = b"[%b]" % self._data.lstrip().removeprefix(b",")
                        return msgspec.json.decode(array, type=list[kind])  # type: ignore[valid-type]
                    return msgspec.json.Decoder(kind).decode_lines(self._data)
                except (ValueError, RecursionError):
                    pass  # The slow reader takes what real dumps hold beyond strict JSON, or names the bad line.
            rows = self._objects(self._text)
        records = []
        for place, row in rows:
            try:
                records.append(msgspec.convert(_tidy(row), kind))
            except msgspec.ValidationError as error:
                raise NextturnError(f"{self._place(place)}: {error}") from None
            except RecursionError:
                raise self._too_deep(place) from None
        return records

    @cached_property
    def _arrow(self) -> pa.Table:
        return pa.ipc.open_stream(self._data).read_all()

    @cached_property
    def _text(self) -> str:
        try:
            return self._data.decode()
        except UnicodeDecodeError as error:
            raise NextturnError(f"{self._line(error.start)} is not UTF-8. Save the file as UTF-8.") from None

    def _objects(self, text: str, *, strict: bool = True) -> Iterator[tuple[int, dict[str, Any]]]:
        decoder, end = json.JSONDecoder(), 0
        while (gap := _GAP.match(text, end)) and (start := gap.end()) < len(text):
            try:
                value, end = decoder.raw_decode(text, start)
            except (ValueError, RecursionError) as error:
                if not strict:
                    raise
                if isinstance(error, RecursionError):
                    raise self._too_deep(start) from None
                place = start if isinstance(self.piece.syntax, JsonLines) else getattr(error, "pos", start)
                raise NextturnError(f"{self._place(place)} is not valid JSON: {getattr(error, 'msg', error)}") from None
            if not isinstance(value, dict):
                raise NextturnError(f"{self._place(start)}: expected a JSON object.")
            yield start, value

    def _csv(self, syntax: Csv, columns: list[str]) -> pa.Table:
        uneven = []

        def on_uneven_row(row: Any) -> str:
            if not row.text.strip(syntax.delimiter + ' \t"'):
                return "skip"
            uneven.append(row)
            return "error"

        names = [name if name in columns else f" {number}" for number, name in enumerate(syntax.header)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(self._data or b"\n"),
                # One block: pyarrow alters a quoted CRLF that falls on the edge between two.
                pyarrow.csv.ReadOptions(use_threads=False, block_size=len(self._data) + 1024, column_names=names),
                pyarrow.csv.ParseOptions(
                    delimiter=syntax.delimiter, newlines_in_values=True, invalid_row_handler=on_uneven_row
                ),
                pyarrow.csv.ConvertOptions(include_columns=columns, column_types=dict.fromkeys(columns, pa.string())),
            )
        except pa.ArrowInvalid as error:
            text = self._text
            if not uneven:
                raise NextturnError(f"{self.name} is not a readable CSV file: {error}") from None
            row = uneven[0]
            raise NextturnError(
                f"{self._line(len(text[: text.rfind(row.text)].encode()))} has {row.actual_columns} fields where the "
                f"header has {row.expected_columns}. The file is cut off there, or a field lacks its quotes."
            ) from None
        empty = is_blank(table.column(0))
        for column in table.columns[1:] if empty.any() else ():
            empty = empty & is_blank(column)
        return table.filter(~empty) if empty.any() else table

    def _place(self, index: int) -> str:
        """`index` counts characters in JSON, and rows otherwise."""
        if self.piece.syntax is None:
            return f"{self.name}, row {self.piece.offset + index + 1}"
        return self._line(0 if isinstance(self.piece.syntax, Csv) else len(self._text[:index].encode()))

    def _line(self, byte: int) -> str:
        return f"{self.name}, line {self.piece.file.line_at(self.piece.offset + byte)}"

    def _too_deep(self, index: int) -> NextturnError:
        return NextturnError(f"{self._place(index)} is nested deeper than the limit of {MAX_NESTING} levels.")


def whole_characters(text: str) -> str:
    """Half of an escaped surrogate pair becomes U+FFFD."""
    return text if text.isascii() else _HALF_PAIR.sub("\ufffd", text)


def _tidy(value: Any) -> Any:
    if isinstance(value, str):
        return whole_characters(value)
    if isinstance(value, dict):
        return dict(zip(map(plain_name, value), map(_tidy, value.values()), strict=True))
    if isinstance(value, list):
        return list(map(_tidy, value))
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float):  # pandas turns a column of whole numbers with gaps into floats and NaN
        return None if math.isnan(value) else int(value) if value.is_integer() and abs(value) < 2**53 else value
    return value
