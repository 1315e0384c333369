"""Reduces each shard of a split to the narrow facts that the promises are judged on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.promises import refute
from nextturn_assets.engine.tables import (
    Column,
    Mask,
    as_integers,
    list_lengths,
    ranks_within,
    read_shard,
    with_columns,
)
from nextturn_assets.recipes.followups.leaks import repeated_target, target_runs
from nextturn_assets.recipes.followups.rendering import (
    COUNTS,
    INSTRUCTION,
    contents_of,
    fewshot_prefix,
    join,
    opening_groups,
    prompts_and_targets,
)
from nextturn_assets.release.manifest import Release
from nextturn_assets.steps.overlap import RunSet

FIVE_SHOT = ("validation", "finetuning")
DEMONSTRATIONS = "fewshot_demonstrations"


def facts_of(split: str, table: pa.Table, prefix: str, answers: RunSet | None = None) -> pa.Table:
    """`answers` holds the runs of the validation targets."""
    full, turn = table["training_messages"], as_integers(table["target_turn"])
    lengths = list_lengths(full)
    shaped = (lengths == 2 * turn - 1) & (turn >= 2) & (list_lengths(table["messages"]) == lengths - 1)
    shaped &= list_lengths(table["preference_keys"]) < turn
    rendered = np.ones(len(table), dtype=bool)
    # The rest can only be asked of rows that have the right shape.
    rows = np.flatnonzero(shaped)
    sound = table if shaped.all() else table.take(rows)
    turns, places = contents_of(sound["training_messages"]), ranks_within(lengths[rows])
    owners, messages = np.repeat(rows, lengths[rows]), pc.list_flatten(sound["training_messages"])
    shaped[owners[differ(pc.struct_field(messages, "role"), pa.array(["user", "assistant"]).take(places % 2))]] = False
    earlier = places < lengths[owners] - 1
    for part in ("role", "content"):
        context = pc.struct_field(pc.list_flatten(sound["messages"]), part)
        shaped[owners[earlier][differ(context, pc.struct_field(messages, part).filter(earlier))]] = False
    queries, targets = prompts_and_targets(turns)
    expected = {
        "prompt": join(prefix, queries) if split in FIVE_SHOT else queries,
        "target": targets,
        "text": join(prefix if split in FIVE_SHOT else INSTRUCTION, queries, targets),
    }
    for name, column in expected.items():
        rendered[rows[differ(sound[name], column)]] = False

    facts = table.select(["conversation_id", "group_id", "target_turn", *COUNTS, "assigned_lang", "detected_lang"])
    facts = with_columns(facts, shaped=shaped, rendered=rendered)
    if split in (DEMONSTRATIONS, "finetuning"):
        place = pc.index_in(np.arange(len(table)), pa.array(rows))
        facts = with_columns(facts, openings=opening_groups(turns).take(place))
    if split == "finetuning" and answers:
        facts = with_columns(facts, repeats=repeated_target(contents_of(full), answers) >= 0)
    if split == DEMONSTRATIONS:
        facts = with_columns(facts, words=[len(target.split()) for target in table["target"].to_pylist()])
    return facts


def differ(left: Column, right: Column | str) -> Mask:
    return np.asarray(pc.not_equal(left, right).fill_null(True), dtype=bool)


@dataclass(frozen=True)
class Facts:
    splits: Mapping[str, pa.Table]
    settings: Mapping[str, Any]

    @property
    def pool(self) -> pa.Table:
        return self.splits["source_examples"]

    def refute(self, split: str, failing: Column | Mask, what: str) -> None:
        refute(self.splits[split]["conversation_id"].filter(failing).to_pylist(), f"rows of {split} {what}")


def read_facts(release: Release) -> Facts:
    splits = release.manifest.splits
    shown = [read_shard(file) for file in release.files(DEMONSTRATIONS)] if DEMONSTRATIONS in splits else []
    prefix = fewshot_prefix(pa.concat_tables(shown) if shown else None)
    targets = pa.concat_tables(read_shard(file, ["target"]) for file in release.files("validation"))["target"]
    # Format 1 promised nothing about runs.
    answers = target_runs(targets) if release.manifest.format_version > 1 else None
    facts = {
        split: pa.concat_tables(facts_of(split, read_shard(file), prefix, answers) for file in release.files(split))
        for split in splits
    }
    return Facts(facts, release.manifest.settings)
