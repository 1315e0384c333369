"""Reads the source, and keeps the conversations that are labelled with the language and have a follow-up."""

import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.cache import Entry
from nextturn_assets.engine.stage import stage
from nextturn_assets.engine.tables import Shards, apply_rules, list_lengths, map_distinct, with_columns
from nextturn_assets.engine.work import Tables, Work
from nextturn_assets.errors import NextturnError
from nextturn_assets.labels import language_code
from nextturn_assets.sources.chats import FORMATS, openassistant
from nextturn_assets.sources.chats.chat import CHATS
from nextturn_assets.sources.formats import candidates, known_fields, recognise
from nextturn_assets.sources.pieces import Piece, cut
from nextturn_assets.sources.raw import source_files
from nextturn_assets.sources.records import Records

BRANCHES_PER_SHARD = 4000


@stage(
    row="a conversation that has a follow-up and no other language's label",
    unit="conversations",
    drops={
        "other_language_label": "it is labelled with another language ({value})",
        "no_followup": "the person wrote no follow-up (its chain has {value} messages, and that takes 3)",
        "repeated_id": "another record has the same id",
        "deleted": "it is marked as deleted",
        "no_path_to_root": "no alternating chain of live messages leads to it from the start of its tree",
        "not_best_ranked": "it is or follows an answer that another outranks ({value})",
        "part_of_conversation": "it is a message of a conversation that has another id ({value})",
    },
    private=("annotator_id",),
    libraries=("pyarrow", "msgspec", "babel"),
)
def conversations(work: Work, raw_source: Entry, *, format: str, language: str) -> None:
    files = source_files(raw_source)
    work.map(_read, cut(work, files, known_fields(candidates(FORMATS, format))), format=format, language=language)
    if messages := work.output("tree_messages"):
        paths, rejected = openassistant.branches(messages)
        work.save(rejected=rejected)
        batches = (paths[start : start + BRANCHES_PER_SHARD] for start in range(0, len(paths), BRANCHES_PER_SHARD))
        work.map(_read_branches, batches, messages=messages, language=language)
    require_rows(work)


def require_rows(work: Work) -> None:
    if not work.output():
        dropped = ", ".join(f"{count:,} for {reason}" for reason, count in work.record.rejected.items())
        cause = f"the last were dropped, {dropped}" if dropped else "it holds no records"
        raise NextturnError(f"The source has no eligible row: {cause}. Check the source, `language` and the caps.")


def _read(pieces: list[Piece], format: str, language: str) -> Tables:
    tables = [CHATS.empty_table(), openassistant.MESSAGES.empty_table()]
    for records in map(Records, pieces):
        if records.fields:
            tables.append(recognise(candidates(FORMATS, format), records).read(records))
    chats = pa.concat_tables(table for table in tables if table.schema == CHATS)
    messages = pa.concat_tables(table for table in tables if table.schema != CHATS)
    return {**_select(chats, language), **({"tree_messages": messages} if messages else {})}


def _read_branches(paths: list[list[int]], messages: Shards, language: str) -> Tables:
    return _select(openassistant.read_branches(paths, messages), language)


def _select(chats: pa.Table, language: str) -> Tables:
    assigned = map_distinct(language_code, chats["assigned_lang"], pa.string())
    lengths = list_lengths(chats["turns"])
    kept, rejected = apply_rules(
        chats,
        "conversation_id",
        ("other_language_label", pc.not_equal(assigned, language).fill_null(False), assigned),
        ("no_followup", lengths < 3, lengths),
    )
    rows = with_columns(chats, assigned_lang=assigned, target_turn=(lengths + 1) // 2)
    return {"rows": rows.filter(kept), "rejected": rejected}
