"""What every forum format is read into."""

import math
from collections.abc import Callable
from datetime import UTC, datetime

import msgspec

from nextturn_assets.errors import NextturnError
from nextturn_assets.sources.formats import Format, Id, id_text
from nextturn_assets.sources.records import Record, Records

Time = float | str | None


class Utterance(msgspec.Struct, gc=False):
    """A post or a comment. A post has no parent, and its title stands for its thread."""

    id: Id
    parent: Id
    thread: Id
    author: Id
    time: Time
    text: str | None
    subreddit: str | None = None
    title: str | None = None


def forum_format(
    name: str, record: type[Record], convert: Callable[[Record], Utterance], required: tuple[str, ...] = ()
) -> Format[list[Utterance]]:
    def read(records: Records) -> list[Utterance]:
        utterances = list(map(convert, records.typed(record)))
        for row in utterances:
            row.id, row.parent, row.thread = id_text(row.id), id_text(row.parent), id_text(row.thread)
            if row.id is None:
                raise NextturnError(f"{records.name}: the utterance {(row.text or '')[:40]!r} has no id.")
            row.author = "" if row.author is None else str(row.author).strip()
            if isinstance(row.time, str):
                try:
                    row.time = seconds(row.time)
                except (ValueError, OverflowError) as error:
                    raise NextturnError(
                        f"{records.name}: the time {row.time!r} of {row.id} is unclear ({error}). "
                        "Write times as 2015-03-31 14:05:00 or in Unix seconds."
                    ) from None
        return utterances

    return Format.of(name, record, read, required)


def seconds(text: str) -> float | None:
    """A number, or a date that can be read in only one way. Without a zone it is taken as UTC."""
    text = text.strip()
    if not text:
        return None
    try:
        number = float(text)
    except ValueError:
        moment = _date(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if "E+" in text:
        raise ValueError("a spreadsheet rounded it")
    return number if math.isfinite(number) else None


def _date(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        from dateutil.parser import parse

    # Different defaults also expose a missing year or day, which would otherwise be filled in.
    one = parse(text, default=datetime(2000, 1, 1))
    if one != parse(text, default=datetime(2004, 3, 3), dayfirst=not text[:4].isdigit()):
        raise ValueError("day and month could be swapped, or part of the date is missing")
    return one
