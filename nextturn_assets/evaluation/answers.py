"""Files of answers: reading them as people save them, and adding to them across interruptions."""

import fcntl
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from nextturn_assets.engine.files import write_json
from nextturn_assets.engine.work import scratch_work
from nextturn_assets.errors import NextturnError, some
from nextturn_assets.release.jsonl import json_line
from nextturn_assets.sources.archives import SourceFile
from nextturn_assets.sources.formats import Format, id_text, recognise
from nextturn_assets.sources.pieces import cut
from nextturn_assets.sources.records import Records, whole_characters


class Answer(msgspec.Struct):
    id: str | int
    output: str | int | float | None


_FORMAT = Format.of("answers", Answer, lambda records: records.typed(Answer))


def read_answers(path: Path) -> dict[str, str]:
    if not path.is_file():
        raise NextturnError(f"The answer file {path} does not exist.")
    answers = []
    with scratch_work({}) as work:
        for pieces in cut(work, [SourceFile(path.name, path)], set(_FORMAT.fields)):
            for records in map(Records, pieces):
                answers += recognise([_FORMAT], records).read(records) if records.fields else []
    ids = [id_text(answer.id) or "" for answer in answers]
    if repeated := [id for id, count in Counter(ids).items() if count > 1]:
        raise NextturnError(f"{path.name} has more than one answer for {some(repeated)}.")
    return {id: "" if answer.output is None else str(answer.output) for id, answer in zip(ids, answers, strict=True)}


def run_of(path: Path) -> dict[str, Any] | None:
    """What `generate` noted beside the file about how its answers were made."""
    try:
        return msgspec.json.decode(_note(path).read_bytes(), type=dict[str, Any])
    except (FileNotFoundError, ValueError):
        return None


def _note(path: Path) -> Path:
    return path.with_name(path.name + ".run.json")


@contextmanager
def continuing(path: Path, run: Mapping[str, Any]) -> Iterator[tuple[set[str], Callable[[str, str], None]]]:
    """The ids that the file already answers, and a function that adds an answer to it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise NextturnError(f"Another run is writing {path.name}.") from None
        file.seek(0)
        written, earlier = file.read(), run_of(path)
        if not written:
            write_json(_note(path), run)
        elif earlier is None:
            raise NextturnError(f"{path.name} exists, and `generate` did not write it. Choose another file.")
        elif differing := [
            f"{key} {earlier.get(key)!r}" for key in {**earlier, **run} if earlier.get(key) != run.get(key)
        ]:
            raise NextturnError(f"{path.name} holds answers made with {', '.join(differing)}. Choose another file.")
        # An interruption may have left half a line.
        file.truncate(written.rfind(b"\n") + 1)

        def add(id: str, output: str) -> None:
            file.write(json_line({"id": id, "output": whole_characters(output)}))
            file.flush()

        yield set(read_answers(path)), add
