"""Reads released files down to the narrow facts that the promises are judged on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.tables import (
    Column,
    Ints,
    Mask,
    Shards,
    as_integers,
    is_blank,
    list_lengths,
    lists_of,
    offsets_of,
    ranks_within,
    read_shard,
    with_columns,
)
from nextturn_assets.engine.work import Tables, Work, scratch_work
from nextturn_assets.recipes.turns.prefixes import Prefixes, openings_of, prefixes_of, sharing_an_opening
from nextturn_assets.recipes.turns.rows import ROLES
from nextturn_assets.recipes.turns.task_turns import FIRST_TASK_TURN, task_ids
from nextturn_assets.release.manifest import Release
from nextturn_assets.steps.overlap import RunSet, runs_of
from nextturn_assets.steps.scrub import KINDS, find_personal_data
from nextturn_assets.steps.selections import Selection, selections
from nextturn_assets.steps.words import hash_words

EVALUATED = ("validation", "test")


@dataclass(frozen=True)
class Facts:
    rows: pa.Table
    """Every conversation, without its text."""
    leaked: list[str]
    """The evaluated tasks that share a run with training text."""
    prefixes: Prefixes
    """Of the rows that share a first exchange."""
    settings: Mapping[str, object]


def read_facts(release: Release) -> Facts:
    with scratch_work() as work:
        files = {split: release.files(split) for split in release.manifest.splits}
        return gather_facts(work, files, release.manifest.settings)


def gather_facts(work: Work, files: Mapping[str, Sequence[Path]], settings: Mapping[str, object]) -> Facts:
    work.map(_answers, [path for split in EVALUATED for path in files.get(split, ())])
    answers = work.output("answers")
    parts = [read_shard(path) for path in work.output("runs").paths]
    # Each file numbered its answers from 0.
    numbered = (
        with_columns(part, answer=pc.add(part["answer"], pa.scalar(first, pa.int32())))
        for part, first in zip(parts, answers.starts.tolist(), strict=False)
    )
    work.save(run_set=RunSet.of(numbered).table)
    shards = [(split, path) for split, paths in files.items() for path in paths]
    work.map(_inspect, shards, run_set=work.output("run_set"), scrubbed=settings["scrub"])
    rows, hit = work.output("facts").read(), np.unique(work.output("hits").read()["answer"])

    sharing = sharing_an_opening(rows["opening"])
    released = Shards(tuple(path for _, path in shards), work.output("facts").sizes)
    work.map(_prefixes, [(part, part.share_of(sharing)) for part in selections(released, sharing)])
    prefixes = Prefixes.of(work.output("prefixes").read()) if len(sharing) else Prefixes.none()
    return Facts(rows, answers.take(hit)["id"].to_pylist() if len(hit) else [], prefixes, settings)


def texts_of(rows: pa.Table) -> pa.Array:
    contents = pc.struct_field(pc.list_flatten(rows["messages"]), "content")
    return lists_of(contents.fill_null("") if contents.null_count else contents, list_lengths(rows["messages"]))


def answers_of(rows: pa.Table) -> pa.Table:
    """The `id` and `text` of each task that its conversation has a message for."""
    owners, turns, held = _tasks(rows)
    places = offsets_of(list_lengths(rows["messages"]))[owners] + 2 * (turns - 1)
    ids = task_ids(rows["conversation_id"].take(owners), turns)
    return pa.table({"id": ids.filter(held), "text": texts_of(rows).values.take(places[held])})


def _tasks(rows: pa.Table) -> tuple[Ints, Ints, Mask]:
    """Each task's row and turn, and whether that turn is a reply there."""
    owners = np.repeat(np.arange(len(rows)), list_lengths(rows["task_turns"]))
    turns = as_integers(pc.list_flatten(rows["task_turns"]))
    return owners, turns, (turns >= FIRST_TASK_TURN) & (2 * (turns - 1) < list_lengths(rows["messages"])[owners])


def _answers(path: Path) -> Tables:
    answers = answers_of(read_shard(path))
    return {"answers": answers.select(["id"]), "runs": runs_of(hash_words(answers["text"]))}


def _inspect(shard: tuple[str, Path], run_set: Shards, scrubbed: bool) -> Tables:
    split, rows = shard[0], read_shard(shard[1])
    texts, lengths = texts_of(rows), list_lengths(rows["messages"])
    hits, personal = [np.empty(0, np.int64)], np.zeros(len(rows), dtype=bool)
    everyone = np.arange(len(rows))
    for passages, owners in ((texts.values, np.repeat(everyone, lengths)), (rows["profile"], everyone)):
        if split not in EVALUATED:
            hits.append(RunSet(run_set.mapped()).answers_sharing(hash_words(passages))[0])
        for found in find_personal_data(passages, KINDS).values() if scrubbed else ():
            personal[owners[found]] = True
    facts = with_columns(
        rows.drop_columns(["messages", "profile"]),
        split=pa.repeat(split, len(rows)),
        length=lengths,
        misshapen=_misshapen(rows, texts.values),
        personal=personal,
        opening=openings_of(texts),
    )
    return {"facts": facts, "hits": pa.table({"answer": np.concatenate(hits)})}


def _misshapen(rows: pa.Table, contents: Column) -> Mask:
    lengths = list_lengths(rows["messages"])
    roles = pc.struct_field(pc.list_flatten(rows["messages"]), "role")
    in_turn = pc.equal(roles, pa.array(ROLES).take(ranks_within(lengths) % 2)).fill_null(False)
    wrong: Mask = (lengths < 2) | (np.asarray(rows["ended"], dtype=bool) & (lengths % 2 == 1))
    wrong[np.repeat(np.arange(len(rows)), lengths)[~np.asarray(in_turn, dtype=bool) | is_blank(contents)]] = True
    owners, _, held = _tasks(rows)
    wrong[owners[~held]] = True
    return wrong


def _prefixes(item: tuple[Selection, Ints]) -> Tables:
    selection, owners = item
    return {"prefixes": prefixes_of(texts_of(selection.read()), owners)}
