"""Reads the source into posts and comments with cleaned text."""

from collections.abc import Mapping

import pyarrow as pa
from xxhash import xxh3_64_intdigest

from nextturn_assets.engine.cache import Entry
from nextturn_assets.engine.stage import stage
from nextturn_assets.engine.tables import as_array
from nextturn_assets.engine.work import Tables, Work
from nextturn_assets.errors import NextturnError
from nextturn_assets.recipes.chiron.cleaning import GONE, clean
from nextturn_assets.sources.archives import SourceFile
from nextturn_assets.sources.formats import candidates, known_fields, recognise
from nextturn_assets.sources.forums import FORMATS, convokit
from nextturn_assets.sources.forums.utterance import Utterance
from nextturn_assets.sources.pieces import Piece, cut
from nextturn_assets.sources.raw import source_files
from nextturn_assets.sources.records import Records


@stage(
    row="a post or comment, with its text cleaned",
    private=("author", "text"),
    libraries=("pyarrow", "msgspec", "python-dateutil"),
)
def chiron_utterances(work: Work, chiron_raw_source: Entry, *, format: str) -> None:
    files, title_files = convokit.sort_files(source_files(chiron_raw_source))
    work.map(read, cut(work, files, known_fields(candidates(FORMATS, format))), format=format)
    work.map(_read_titles, title_files)
    if not work.output():
        raise NextturnError("The source holds no records.")


def text_hashes(texts: pa.Array) -> pa.Array:
    return pa.array(list(map(xxh3_64_intdigest, as_array(texts).cast(pa.binary()).to_pylist())), pa.uint64())


def read(pieces: list[Piece], format: str) -> Tables:
    rows: list[Utterance] = []
    for records in map(Records, pieces):
        if records.fields:
            rows += recognise(candidates(FORMATS, format), records).read(records)
    texts = [clean(row.text or "") for row in rows]
    column = pa.array(texts, pa.string())
    table = pa.table(
        {
            "id": pa.array([row.id for row in rows], pa.string()),
            "parent": pa.array([row.parent for row in rows], pa.string()),
            "thread": pa.array([row.thread for row in rows], pa.string()),
            "author": pa.array([row.author for row in rows], pa.string()),
            "time": pa.array([row.time for row in rows], pa.float64()),
            "subreddit": pa.array([row.subreddit or None for row in rows], pa.string()),
            "text": column,
            "text_gone": pa.array([text.strip() in GONE for text in texts], pa.bool_()),
            "text_hash": text_hashes(column),
        }
    )
    titled = [row for row in rows if row.title and (row.thread or row.parent is None)]
    return {"rows": table, "titles": _titles({str(row.thread or row.id): row.title or "" for row in titled})}


def _read_titles(file: SourceFile) -> Tables:
    return {"titles": _titles(convokit.read_titles(file))}


def _titles(titles: Mapping[str, str]) -> pa.Table:
    cleaned = list(titles.values())
    return pa.table({"thread": pa.array(list(titles), pa.string()), "title": pa.array(cleaned, pa.string())})
