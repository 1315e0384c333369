"""Checks the followups promises. Each shard is reduced to narrow facts, and the promises are judged on those."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.promises import Broken, refute
from nextturn_assets.engine.tables import as_integers, codes_of, list_lengths, ranks_within, with_columns
from nextturn_assets.recipes.followups.rendering import (
    COUNTS,
    INSTRUCTION,
    contents_of,
    join,
    opening_groups,
    prompts_and_targets,
)
from nextturn_assets.steps.order import seeded_order

FIVE_SHOT = ("validation", "finetuning")
DEMONSTRATIONS = "fewshot_demonstrations"


def facts_of(split: str, table: pa.Table, prefix: str) -> pa.Table:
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
    shaped[owners[_differ(pc.struct_field(messages, "role"), pa.array(["user", "assistant"]).take(places % 2))]] = False
    earlier = places < lengths[owners] - 1
    for part in ("role", "content"):
        context = pc.struct_field(pc.list_flatten(sound["messages"]), part)
        shaped[owners[earlier][_differ(context, pc.struct_field(messages, part).filter(earlier))]] = False
    queries, targets = prompts_and_targets(turns)
    expected = {
        "prompt": join(prefix, queries) if split in FIVE_SHOT else queries,
        "target": targets,
        "text": join(prefix if split in FIVE_SHOT else INSTRUCTION, queries, targets),
    }
    for name, column in expected.items():
        rendered[rows[_differ(sound[name], column)]] = False

    facts = table.select(["conversation_id", "group_id", "target_turn", *COUNTS, "assigned_lang", "detected_lang"])
    facts = with_columns(facts, shaped=shaped, rendered=rendered)
    if split in (DEMONSTRATIONS, "finetuning"):
        place = pc.index_in(np.arange(len(table)), pa.array(rows))
        facts = with_columns(facts, openings=opening_groups(turns).take(place))
    if split == DEMONSTRATIONS:
        facts = with_columns(facts, words=[len(target.split()) for target in table["target"].to_pylist()])
    return facts


def _differ(left: Any, right: Any) -> Any:
    return np.asarray(pc.not_equal(left, right).fill_null(True), dtype=bool)


@dataclass(frozen=True)
class Checker:
    facts: Mapping[str, pa.Table]
    settings: Mapping[str, Any]

    def ends_at_target(self) -> None:
        for split, rows in self.facts.items():
            self._refute(split, pc.invert(rows["shaped"]), "whose messages do not alternate up to the target")

    def rendered_exactly(self) -> None:
        for split, rows in self.facts.items():
            self._refute(split, pc.invert(rows["rendered"]), "whose text is not their messages")

    def no_duplicates(self) -> None:
        for split, rows in self.facts.items():
            for key in ("conversation_id", "group_id"):
                codes, _ = codes_of(rows[key].cast(pa.large_string()))
                self._refute(split, np.bincount(codes + 1)[codes + 1] > 1, f"that share a {key}")

    def in_language(self) -> None:
        language = self.settings["language"]
        for split, rows in self.facts.items():
            other = _differ(rows["detected_lang"], language) | _differ(
                rows["assigned_lang"].fill_null(language), language
            )
            self._refute(split, other, "in another language")

    def within_caps(self) -> None:
        for split in sorted(self.facts.keys() - FIVE_SHOT):
            for count in COUNTS:
                self._refute(
                    split, as_integers(self.facts[split][count]) > self.settings[f"max_{count}"], f"over max_{count}"
                )

    def demonstrations_fit(self) -> None:
        rules, shown = self.settings["fewshot"], self.facts.get(DEMONSTRATIONS)
        wanted = sorted(int(turn) for turn, quota in rules["quotas"].items() for _ in range(quota))
        if (turns := shown["target_turn"].to_pylist() if shown else []) != wanted:
            raise Broken(f"their target turns are {turns}, not {wanted}")
        if shown:
            words = as_integers(shown["words"])
            unfit = (words < rules["min_target_words"]) | (words > rules["max_target_words"])
            self._refute(DEMONSTRATIONS, unfit, "with too few or too many target words")

    def demonstrations_apart(self) -> None:
        if shown := self.facts.get(DEMONSTRATIONS):
            groups = pa.array(shown["group_id"].to_pylist() + pc.list_flatten(shown["openings"]).to_pylist())
            self._refute("source_examples", pc.is_in(self._pool["group_id"], groups), "that a demonstration shows")

    def seeded_order(self) -> None:
        order = seeded_order(f"{self.settings['seed']}:order", self._pool["group_id"])
        self._refute("source_examples", order != np.arange(len(order)), "out of order")

    def shortest_prefix(self) -> str:
        budget, groups = self.settings["validation_tokens"], self.facts["validation"]["group_id"]
        tokens = as_integers(self._pool["text_tokens"])[: len(groups)]
        if not groups.equals(self._pool["group_id"][: len(groups)]):
            raise Broken("validation is not a prefix of source_examples")
        total = int(tokens.sum())
        if total - tokens[-1] >= budget or (total < budget and len(groups) < len(self._pool)):
            raise Broken(f"{len(groups):,} rows with {total:,} tokens are not the fewest that reach {budget:,}")
        return f"The whole pool is used, {budget - total:,} tokens short of the budget." if total < budget else ""

    def finetuning_apart(self) -> None:
        if rows := self.facts.get("finetuning"):
            evaluated = self.facts["validation"]["group_id"]
            leaks = np.array(pc.is_in(rows["group_id"], evaluated))
            shows = np.asarray(pc.is_in(pc.list_flatten(rows["openings"]), evaluated), dtype=bool)
            leaks[as_integers(pc.list_parent_indices(rows["openings"]))[shows]] = True
            self._refute("finetuning", leaks, "that show a validation answer")

    @property
    def _pool(self) -> pa.Table:
        return self.facts["source_examples"]

    def _refute(self, split: str, failing: Any, what: str) -> None:
        refute(self.facts[split]["conversation_id"].filter(failing).to_pylist(), f"rows of {split} {what}")
