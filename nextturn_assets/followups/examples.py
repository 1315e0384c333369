"""Puts the eligible rows that are no demonstration into their seeded order."""

import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.errors import NextturnError
from nextturn_assets.followups.demonstrations import with_text
from nextturn_assets.followups.rendering import contents_of, opening_groups
from nextturn_assets.store.tables import Shards, ints, runs_by_weight, sift
from nextturn_assets.store.work import Tables, Work
from nextturn_assets.text.order import seeded_order

SHARD_TOKENS = 1_000_000


def run(work: Work, *, seed: int) -> None:
    rows, shown = work.input("eligible_rows").read(), work.input("fewshot_demonstrations").read()
    rows = rows.filter(pc.invert(pc.is_in(rows["group_id"], shown["group_id"].cast(pa.large_string()))))
    openings = opening_groups(contents_of(shown["training_messages"]))
    opens = pc.index_in(rows["group_id"], pc.list_flatten(openings).cast(pa.large_string()))
    demonstration = shown["conversation_id"].take(pc.list_parent_indices(openings)).take(opens)
    kept, rejected = sift(rows, "conversation_id", ("opens_demonstration", opens.is_valid(), demonstration))
    if not kept.any():
        raise NextturnError("The source has no eligible row beyond the demonstrations. Lower followups.fewshot.quotas.")
    work.save(rejected=rejected)
    rows = rows.filter(kept)
    order = seeded_order(f"{seed}:order", rows["group_id"])
    shards = (rows.take(order[run]) for run in runs_by_weight(ints(rows["text_tokens"])[order], SHARD_TOKENS))
    work.map(_gather, shards, english=work.input("english_rows"))


def _gather(keys: pa.Table, english: Shards) -> Tables:
    return {"rows": with_text(keys, english)}
