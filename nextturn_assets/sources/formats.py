"""A source format, and how one is chosen for a file."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec

from nextturn_assets.errors import NextturnError, some, unknown
from nextturn_assets.labels import plain_name
from nextturn_assets.sources.records import Records

Result = TypeVar("Result")
Id = str | int | None
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")


@dataclass(frozen=True)
class Format(Generic[Result]):
    name: str
    required: tuple[str, ...]
    """The fields by which it is recognised."""
    fields: tuple[str, ...]
    read: Callable[[Records], Result]

    @classmethod
    def of(
        cls, name: str, record: type[msgspec.Struct], read: Callable[[Records], Result], required: tuple[str, ...] = ()
    ) -> "Format[Result]":
        """Unless `required` says otherwise, it is recognised by the fields of `record` that have no default."""
        undefaulted = tuple(field.encode_name for field in msgspec.structs.fields(record) if field.required)
        return cls(name, required or undefaulted, record.__struct_encode_fields__, read)


def candidates(formats: Sequence[Format[Result]], setting: str) -> Sequence[Format[Result]]:
    name = plain_name(setting)
    chosen = [format for format in formats if name in ("auto", format.name)]
    if not chosen:
        raise unknown("format", setting, ["auto", *(format.name for format in formats)])
    return chosen


def known_fields(formats: Sequence[Format[Result]]) -> frozenset[str]:
    return frozenset(field for format in formats for field in format.fields)


def recognise(formats: Sequence[Format[Result]], records: Records) -> Format[Result]:
    fields = set(map(plain_name, records.fields))
    fitting = [format for format in formats if fields.issuperset(format.required)]
    if len({format.name for format in fitting}) > 1:
        raise NextturnError(
            f"{records.name} fits the formats {some(format.name for format in fitting)}. Choose one with `format`."
        )
    if fitting:
        return fitting[0]
    nearest = max(formats, key=lambda format: len(fields.intersection(format.fields)))
    missing = [field for field in nearest.required if field not in fields]
    raise NextturnError(
        f"{records.name} lacks the field {some(missing)}, which the nearest format, {nearest.name}, needs. "
        f"Its fields are {some(records.fields, 8)}."
    )


def id_text(value: Id) -> str | None:
    """An id as text, or None if it is blank."""
    text = "" if value is None else str(value).strip()
    if "+" in text and _ROUNDED.fullmatch(text):
        raise NextturnError(f"The id {text} was rounded by a spreadsheet. Save the file again with ids as text.")
    # pandas writes a column of whole numbers as 12.0 if it has a gap, as a column of parents does.
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text or None
