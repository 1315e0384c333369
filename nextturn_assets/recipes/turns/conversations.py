"""Turns records into whole conversations of alternating messages, in the language, scrubbed."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.cache import Entry
from nextturn_assets.engine.gather import Pick, gather
from nextturn_assets.engine.stage import stage
from nextturn_assets.engine.tables import (
    Column,
    Ints,
    Mask,
    apply_rules,
    as_integers,
    is_blank,
    list_lengths,
    lists_of,
    offsets_of,
    read_shard,
    run_starts,
    runs_by_weight,
    text_bytes,
    with_columns,
)
from nextturn_assets.engine.work import Tables, Work
from nextturn_assets.errors import NextturnError
from nextturn_assets.recipes.turns.pieces import plan_chats
from nextturn_assets.recipes.turns.prefixes import openings_of
from nextturn_assets.steps.language import detect_languages
from nextturn_assets.steps.scrub import scrub as scrub_texts

SHARD_BYTES = 8 << 20
ROW_BYTES = 200
"""What a row weighs beside its text, so that many short ones do not make one huge shard."""
UNSCRUBBED = ("texts", "profile")


@stage(
    row="a whole conversation, whose `texts` alternate from the person's first message",
    unit="conversations",
    drops={
        "repeated_record": "another record has the same id and the same content",
        "joined": "it is a piece that was joined to a conversation ({value})",
        "no_exchange": "it has no human message with an answer, before any part that is not text",
    },
    private=UNSCRUBBED,
)
def turns_conversations(work: Work, turns_records: Entry) -> None:
    if not turns_records.rows:
        raise NextturnError("The source holds no chats.")
    records = turns_records.tables("outlines").read()
    keys = turns_records.rows.read(["conversation_id", "user_id_hash"])
    plan, rejected = plan_chats(with_columns(records, conversation_id=keys[0], user_id_hash=keys[1]))
    work.save(rejected=rejected)
    bounds = np.append(np.flatnonzero(plan["opens"]), len(plan))
    weights = np.diff(offsets_of(as_integers(plan["bytes"]) + ROW_BYTES)[bounds])
    # A slice would take the whole plan along to the worker.
    parts = [plan.take(np.arange(bounds[run.start], bounds[run.stop])) for run in runs_by_weight(weights, SHARD_BYTES)]
    picks = gather(work, turns_records.rows, [as_integers(part["position"]) for part in parts])
    work.map(_assemble, list(zip(picks, parts, strict=True)))
    _require_rows(work, "Check that the person's messages and the assistant's are told apart: see `roles` in `fields`.")


@stage(
    row="a conversation in the chosen language",
    unit="conversations",
    drops={
        "other_language_label": "it is labelled with another language ({value})",
        "other_language_detected": "langid found it to be in another language ({value})",
    },
    private=UNSCRUBBED,
    libraries=("langid",),
)
def turns_in_language(work: Work, turns_conversations: Entry, *, language: str) -> None:
    work.map(_judge_language, turns_conversations.rows.paths, language=language)
    _require_rows(work, 'Set `language` to theirs, or to "" to keep all.')


@stage(row="a conversation with its personal data replaced, unless `scrub` is off")
def turns_scrubbed(work: Work, turns_in_language: Entry, *, scrub: bool) -> None:
    work.map(_scrub, turns_in_language.rows.paths, scrub=scrub)


class Alternating(NamedTuple):
    texts: pa.Array
    """For each conversation, a list that starts with a human message."""
    cut: Mask


def alternate(messages: Column, counts: Ints) -> Alternating:
    """`messages` are those of all conversations, end to end, and `counts` says how many each has."""
    roles, contents = pc.struct_field(messages, "role"), pc.struct_field(messages, "content")
    owners, starts = np.repeat(np.arange(len(counts)), counts), offsets_of(counts)[:-1]

    def from_first(marked: Mask) -> Mask:
        so_far = np.append(0, np.cumsum(marked))
        reached: Mask = so_far[1:] > so_far[starts][owners]
        return reached

    human, not_text = np.asarray(pc.equal(roles, "user"), dtype=bool), np.asarray(contents.is_null(), dtype=bool)
    spoken = np.asarray(pc.not_equal(roles, "other"), dtype=bool) & (not_text | ~is_blank(contents))
    spoken &= from_first(spoken & human)
    cut = from_first(spoken & not_text)
    kept = spoken & ~cut
    firsts = np.flatnonzero(run_starts((2 * owners + human)[kept]))
    texts = pc.binary_join(lists_of(contents.filter(kept), np.diff(firsts, append=kept.sum())), "\n\n")
    lengths = np.bincount(owners[kept][firsts], minlength=len(counts))
    return Alternating(lists_of(texts, lengths), np.bincount(owners[cut], minlength=len(counts)) > 0)


def _assemble(item: tuple[Pick, pa.Table]) -> Tables:
    pieces, plan = item[0].read(), item[1]
    opens, repeats = (np.asarray(plan[name], dtype=bool) for name in ("opens", "repeats"))
    counts = list_lengths(pieces["messages"])
    messages = pc.list_flatten(pieces["messages"])
    repeated = np.zeros(len(messages), dtype=bool)
    repeated[offsets_of(counts)[:-1][repeats]] = True
    texts, cut = alternate(messages.filter(~repeated), np.add.reduceat(counts - repeats, np.flatnonzero(opens)))

    chats, about = plan.filter(opens), pieces.drop_columns("messages").filter(opens)
    lengths = list_lengths(texts)
    rows = {
        "conversation_id": chats["conversation_id"],
        **{name: about[name] for name in ("user_id_hash", "profile", "language")},
        "origin": pc.coalesce(chats["stem"], about["root"]),
        "texts": texts,
        "ended": (lengths % 2 == 0) & ~cut & ~np.asarray(chats["gap_follows"], dtype=bool),
    }
    kept, rejected = apply_rules(table := pa.table(rows), "conversation_id", ("no_exchange", lengths < 2, None))
    return {"rows": table.filter(kept), "rejected": rejected}


def _judge_language(path: Path, language: str) -> Tables:
    rows = read_shard(path)
    labels, detected = rows["language"], pa.array(detect_languages(pc.binary_join(rows["texts"], "\n")), pa.string())
    rules = [
        ("other_language_label", pc.not_equal(labels, language).fill_null(False), labels),
        ("other_language_detected", pc.not_equal(detected, language), detected),
    ]
    rows = with_columns(rows, language=pc.coalesce(labels, detected))
    if not language:
        return {"rows": rows}
    kept, rejected = apply_rules(rows, "conversation_id", *rules)
    return {"rows": rows.filter(kept), "rejected": rejected}


def _scrub(path: Path, scrub: bool) -> Tables:
    rows, tables = read_shard(path), {}
    lengths = list_lengths(rows["texts"])
    if scrub:
        texts, profiles = scrub_texts(pc.list_flatten(rows["texts"])), scrub_texts(rows["profile"])
        rows = with_columns(rows, texts=lists_of(texts.texts, lengths), profile=profiles.texts)
        owners = np.repeat(np.arange(len(rows)), lengths)[as_integers(texts.places["row"])]
        ids = rows["conversation_id"].take(np.append(owners, as_integers(profiles.places["row"])))
        kinds = pa.concat_tables([texts.places, profiles.places])["kind"]
        tables["places"] = pa.table({"conversation_id": ids, "kind": kinds})
    sizes = np.diff(text_bytes(pc.list_flatten(rows["texts"]))[1][offsets_of(lengths)])
    rows = with_columns(rows, replies=(lengths - 1) // 2, opening=openings_of(rows["texts"]), bytes=sizes)
    return {"rows": rows, **tables}


def _require_rows(work: Work, advice: str) -> None:
    if not work.output():
        dropped = ", ".join(f"{count:,} for {reason}" for reason, count in work.record.rejected.items())
        raise NextturnError(f"No conversation is left: the last were dropped, {dropped}. {advice}")
