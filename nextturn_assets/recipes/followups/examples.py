"""Puts the eligible rows that are no demonstration into their seeded order."""

import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.cache import Entry
from nextturn_assets.engine.gather import Pick, gather
from nextturn_assets.engine.stage import stage
from nextturn_assets.engine.tables import apply_rules, as_integers, runs_by_weight
from nextturn_assets.engine.work import Tables, Work
from nextturn_assets.errors import NextturnError
from nextturn_assets.recipes.followups.demonstrations import with_keys
from nextturn_assets.recipes.followups.rendering import contents_of, opening_groups
from nextturn_assets.steps.order import seeded_order

SHARD_TOKENS = 1_000_000


@stage(
    row="an eligible conversation that no demonstration shows, in seeded order",
    unit="conversations",
    drops={"opens_demonstration": "it is the opening of a demonstration ({value})"},
    private=("annotator_id",),
)
def source_examples(
    work: Work, eligible_rows: Entry, english_rows: Entry, fewshot_demonstrations: Entry, *, seed: int
) -> None:
    rows, shown = eligible_rows.rows.read(), fewshot_demonstrations.rows.read()
    rows = rows.filter(pc.invert(pc.is_in(rows["group_id"], shown["group_id"].cast(pa.large_string()))))
    openings = opening_groups(contents_of(shown["training_messages"]))
    opens = pc.index_in(rows["group_id"], pc.list_flatten(openings).cast(pa.large_string()))
    demonstration = shown["conversation_id"].take(pc.list_parent_indices(openings)).take(opens)
    kept, rejected = apply_rules(rows, "conversation_id", ("opens_demonstration", opens.is_valid(), demonstration))
    if not kept.any():
        raise NextturnError("The source has no eligible row beyond the demonstrations. Lower followups.fewshot.quotas.")
    work.save(rejected=rejected)
    work.record.set_aside = {"fewshot_demonstrations": len(shown)} if shown else {}
    rows = rows.filter(kept)
    order = seeded_order(f"{seed}:order", rows["group_id"])
    keys = [rows.take(order[run]) for run in runs_by_weight(as_integers(rows["text_tokens"])[order], SHARD_TOKENS)]
    picks = gather(work, english_rows.rows, [as_integers(own["position"]) for own in keys])
    work.map(_join, list(zip(keys, picks, strict=True)))


def _join(shard: tuple[pa.Table, Pick]) -> Tables:
    return {"rows": with_keys(shard[1].read(), shard[0])}
