"""The error that users are meant to read."""

import errno
import os
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import PurePath


class NextturnError(Exception):
    """A mistake or fault that the user can remedy. It is shown without a traceback."""

    def __str__(self) -> str:
        return printable(super().__str__())


class PassingFault(NextturnError):
    """A download or connection failed, and may well work if it is tried again."""


def unknown(what: str, name: str, known: Iterable[str]) -> NextturnError:
    choices = list(known)
    close = get_close_matches(name, choices, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}."
    return NextturnError(f"Unknown {what} {name!r}. {hint}")


def needs_extra(feature: str, extra: str) -> NextturnError:
    return NextturnError(f'{feature} needs the {extra} extra. In the checkout, run: pip install ".[{extra}]"')


def describe(error: OSError) -> str:
    """Without the file's folder, since messages end up in the run log."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "The disk is full. Free some space, for example with `nextturn clean`, and try again."
    if error.errno == errno.EROFS:
        return "Cannot write, because the file system is read-only."
    name = PurePath(error.filename).name if isinstance(error.filename, str | PurePath) else "a file"
    return f"Cannot read or write {name}: {os.strerror(error.errno) if error.errno else error}."


def some(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, for a message."""
    listed = [repr(name) for name in names]
    return ", ".join(listed[:limit]) + (f" and {len(listed) - limit} more" if len(listed) > limit else "")


def printable(text: str) -> str:
    """Source text must not reach a terminal as control codes."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
