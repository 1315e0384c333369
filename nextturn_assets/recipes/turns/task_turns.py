"""Decides which human messages are tasks: all replies, less those that a branch or training already has."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.cache import Chart, Entry
from nextturn_assets.engine.stage import stage
from nextturn_assets.engine.tables import (
    Column,
    Ints,
    Mask,
    Shards,
    as_integers,
    ledger,
    list_lengths,
    lists_of,
    offsets_of,
    ranks_within,
    run_starts,
    tally,
    with_columns,
)
from nextturn_assets.engine.work import Tables, Work
from nextturn_assets.recipes.turns.duplicates import WHERE, ranks_of, shared_prefixes
from nextturn_assets.recipes.turns.splits import SPLITS
from nextturn_assets.steps.order import order_by
from nextturn_assets.steps.overlap import RunSet, runs_of
from nextturn_assets.steps.selections import Selection, selections
from nextturn_assets.steps.words import hash_words

FIRST_TASK_TURN = 2
CONTEXT_ONLY = "context_only"
"""The ledger of replies that are no task. It is kept apart from `rejected`, since no conversation is dropped."""


@stage(
    row="a conversation with its `task_turns`",
    drops={
        "shared_with_branch": "a conversation that is the same up to here has it as a task ({value})",
        "run_in_training": "it shares 13 words in a row with a training conversation ({value})",
    },
    private=WHERE,
)
def turns_tasks(work: Work, turns_scrubbed: Entry, turns_splits: Entry, *, seed: int) -> None:
    rows, texts = turns_splits.rows.read(), turns_scrubbed.rows
    ids, positions = rows["conversation_id"], as_integers(rows["position"])
    # Replies are numbered through all the conversations.
    counts = as_integers(rows["replies"])
    firsts, owners = offsets_of(counts), np.repeat(np.arange(len(rows)), counts)
    turns = ranks_within(counts) + FIRST_TASK_TURN

    shared, holders = _shared_replies(work, texts, rows, firsts, seed)
    trained = np.asarray(pc.equal(rows["split"], "train"), dtype=bool)
    leaked, sharers = _replies_in_training(work, texts, positions, trained, firsts)
    is_task, demoted = np.ones(len(owners), dtype=bool), []
    for reason, replies, others in (
        ("shared_with_branch", shared, ids.take(holders)),
        ("run_in_training", leaked, sharers),
    ):
        new = is_task[replies]
        is_task[replies] = False
        demoted.append(
            ledger(task_ids(ids.take(owners[replies[new]]), turns[replies[new]]), reason, others.filter(new))
        )
    task_turns = lists_of(pa.array(turns[is_task]), np.bincount(owners[is_task], minlength=len(rows)))
    context = pa.concat_tables(demoted)
    work.save(rows=with_columns(rows, task_turns=task_turns), **{CONTEXT_ONLY: context})
    fates = {"task": int(is_task.sum())} | {
        f"context only: {reason}": count for reason, count in tally(context["reason"]).items()
    }
    work.record.charts = [Chart("replies", "Replies, by what they became", {"replies": fates})]


def task_ids(conversation_ids: Column, turns: Ints) -> Column:
    return pc.binary_join_element_wise(conversation_ids, pa.array(turns).cast(pa.string()), ":")


def _shared_replies(work: Work, texts: Shards, rows: pa.Table, firsts: Ints, seed: int) -> tuple[Ints, Ints]:
    """Each reply that another conversation keeps, and that conversation. Train keeps first, or it would leak."""
    prefixes = shared_prefixes(work, texts, rows)
    splits = as_integers(pc.index_in(rows["split"], pa.array(SPLITS)))
    holders = prefixes.best_owners(np.argsort(np.lexsort([ranks_of(rows, seed), -splits])))
    lost = (holders != prefixes.owners) & (prefixes.indices % 2 == 0) & (prefixes.indices > 0)
    return firsts[prefixes.owners[lost]] + prefixes.indices[lost] // 2 - 1, holders[lost]


def _replies_in_training(
    work: Work, texts: Shards, positions: Ints, trained: Mask, firsts: Ints
) -> tuple[Ints, Column]:
    """Each evaluated reply that shares a run with training text, and the least id of a conversation that has it."""
    evaluated = firsts[:-1][~trained]
    parts = selections(texts, positions[~trained])
    work.map(_reply_runs, [(part, part.share_of(evaluated)) for part in parts])
    work.save(run_set=RunSet.of([work.output("runs").read()]).table)
    work.map(_probe, selections(texts, positions[trained]), run_set=work.output("run_set"))
    hits = work.output("hits").read()
    hits = hits.take(order_by(hits["reply"], hits["conversation_id"]))
    hits = hits.filter(run_starts(as_integers(hits["reply"])))
    return as_integers(hits["reply"]), hits["conversation_id"]


def _reply_runs(item: tuple[Selection, Ints]) -> Tables:
    texts, firsts = item[0].read()["texts"], item[1]
    lengths = list_lengths(texts)
    indices = ranks_within(lengths)
    is_reply = (indices % 2 == 0) & (indices > 0)
    numbers = np.repeat(firsts, lengths) + indices // 2 - 1
    return {"runs": runs_of(hash_words(pc.list_flatten(texts).filter(is_reply)), numbers[is_reply])}


def _probe(selection: Selection, run_set: Shards) -> Tables:
    rows = selection.read()
    # In order of id, so that the first to have a run does not depend on the order of the source.
    ids = rows["conversation_id"].take(order := order_by(rows["conversation_id"]))
    texts = rows["texts"].take(order)
    runs, hits = RunSet(run_set.mapped()), []
    for passages, owners in (
        (pc.list_flatten(texts), np.repeat(np.arange(len(ids)), list_lengths(texts))),
        (rows["profile"].take(order), np.arange(len(ids))),
    ):
        replies, sharers = runs.answers_sharing(hash_words(passages))
        hits.append(pa.table({"reply": replies, "conversation_id": ids.take(owners[sharers])}))
    return {"hits": pa.concat_tables(hits)}
