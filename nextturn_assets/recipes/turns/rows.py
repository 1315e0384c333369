"""The three splits, as they are released."""

import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.cache import Entry
from nextturn_assets.engine.gather import Pick, gather
from nextturn_assets.engine.stage import Stage
from nextturn_assets.engine.tables import (
    as_array,
    as_integers,
    list_lengths,
    lists_of,
    ranks_within,
    runs_by_weight,
    with_columns,
)
from nextturn_assets.engine.work import Published, Tables, Work
from nextturn_assets.recipes.turns.conversations import ROW_BYTES, SHARD_BYTES
from nextturn_assets.steps.order import seeded_order

ROLES = ("user", "assistant")
SCHEMA = pa.schema(
    {
        "conversation_id": pa.string(),
        "user_id_hash": pa.string(),
        "group_id": pa.string(),
        "profile": pa.string(),
        "language": pa.string(),
        "messages": pa.list_(pa.struct({"role": pa.string(), "content": pa.string()})),
        "ended": pa.bool_(),
        "task_turns": pa.list_(pa.int64()),
    }
)


def _split(work: Work, turns_scrubbed: Entry, turns_tasks: Entry, *, split: str, seed: int) -> None:
    rows = turns_tasks.rows.read().filter(pc.field("split") == split)
    order = seeded_order(f"{seed}:order", rows["conversation_id"])
    runs = runs_by_weight(as_integers(rows["bytes"])[order] + ROW_BYTES, SHARD_BYTES)
    picks = gather(work, turns_scrubbed.rows, [as_integers(rows["position"])[order[run]] for run in runs])
    work.map(_publish, [(pick, rows.take(order[run])) for pick, run in zip(picks, runs, strict=True)])


def _publish(item: tuple[Pick, pa.Table]) -> Tables:
    rows, narrow = item[0].read(), item[1]
    lengths = list_lengths(rows["texts"])
    roles, contents = pa.array(ROLES).take(ranks_within(lengths) % 2), as_array(pc.list_flatten(rows["texts"]))
    messages = lists_of(pa.StructArray.from_arrays([roles, contents], ["role", "content"]), lengths)
    rows = with_columns(rows, messages=messages, group_id=narrow["group_id"], task_turns=narrow["task_turns"])
    return {"rows": Published(rows.select(SCHEMA.names).cast(SCHEMA))}


turns_train, turns_validation, turns_test = (
    Stage(
        f"turns_{split}",
        _split,
        f"a conversation of {split}",
        inputs=("turns_scrubbed", "turns_tasks"),
        libraries=("pyarrow",),
        bound={"split": split},
    )
    for split in ("train", "validation", "test")
)
