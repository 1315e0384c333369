"""Gathers each user's observations and tasks into one row of train, val or test."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.cache import Entry
from nextturn_assets.engine.stage import Stage, stage
from nextturn_assets.engine.tables import (
    Ints,
    Mask,
    Shards,
    as_array,
    as_integers,
    codes_of,
    ledger,
    lists_of,
    offsets_of,
    runs_by_weight,
    tally,
)
from nextturn_assets.engine.work import Published, Tables, Work
from nextturn_assets.recipes.chiron.facts import facts_of

SHARD_COMMENTS = 12_000


def _gather(
    work: Work,
    chiron_tasks: Entry,
    chiron_user_splits: Entry,
    chiron_comments: Entry,
    *,
    split: str,
    min_predictions: int,
    compression: str,
) -> None:
    plan, tasks = chiron_user_splits.rows, chiron_tasks.rows
    keys = plan.read(["split", "user_id_hash"])
    rows = np.flatnonzero(pc.equal(keys["split"], split))
    sizes = np.bincount(codes_of(keys["user_id_hash"].take(rows))[0])
    starts, written = rows[0] + offsets_of(sizes), np.argsort(as_integers(tasks.read(["plan_row"])["plan_row"]))
    spans = (np.arange(starts[run.start], starts[run.stop]) for run in runs_by_weight(sizes, SHARD_COMMENTS))
    shared: dict[str, Any] = {
        "plan": plan,
        "tasks": tasks,
        "comments": chiron_comments.rows,
        "compression": compression,
    }
    work.map(_users, ((span, written[span]) for span in spans), split=split, min_predictions=min_predictions, **shared)
    work.record.kept = len(rows) - sum(work.record.rejected.values())
    work.record.set_aside = {name: count for name, count in tally(keys["split"]).items() if name != split}


def _stage_of(split: str) -> Stage:
    drops = {"replies_to_or_quotes_answer": "as a train prediction it would reply to or quote an evaluation answer"}
    declare = stage(row=f"a {split} user, with their observations and tasks", libraries=("pyarrow",))
    common = replace(declare(_gather), name=f"chiron_{split}", bound={"split": split})
    return replace(common, unit="comments", drops=drops) if split == "train" else common


SPLIT_STAGES = tuple(map(_stage_of, ("train", "val", "test")))


def _users(
    places: tuple[Ints, Ints],
    split: str,
    min_predictions: int,
    compression: str,
    plan: Shards,
    tasks: Shards,
    comments: Shards,
) -> Tables:
    planned, written = plan.take(places[0]), tasks.take(places[1])
    user, hashes = codes_of(planned["user_id_hash"])
    observed = np.asarray(pc.equal(planned["role"], "observation"), dtype=bool)
    held = np.asarray(pc.equal(planned["role"], "held_out"), dtype=bool) & (split == "train")

    def per_user(mask: Mask) -> Ints:
        return np.bincount(user[mask], minlength=len(hashes))

    def listed(values: Any, mask: Mask) -> pa.Array:
        return lists_of(values.filter(mask), per_user(mask))

    # A prediction that replies to or quotes an answer stays only while the user needs it, earliest first.
    tainted = ~np.asarray(written["trainable"], dtype=bool)
    needed = min_predictions - per_user(~observed & ~held & ~tainted)
    dropped = tainted & (np.cumsum(tainted) - offsets_of(per_user(tainted))[user] > needed[user])
    predicted = ~observed & ~held & ~dropped

    pairs = pa.StructArray.from_arrays(
        [as_array(written["question"]), as_array(written["text"])], ["question", "ground_truth"]
    )
    subreddits = listed(comments.take(planned["row"], ["subreddit"])["subreddit"], ~dropped)
    extra_info = {
        "user_id_hash": hashes,
        "subreddit": pa.array(_commonest(subreddits), pa.string()),
        "n_comments": per_user(~dropped),
        "n_observations": per_user(observed),
        "prediction_comment_ids": listed(planned["comment_id"], predicted),
        "n_predictions": per_user(predicted),
        "n_held_out_predictions": per_user(held),
        "held_out_comment_ids": listed(planned["comment_id"], held),
    }
    table = pa.table(
        {
            "observations": listed(written["text"], observed),
            "predictions": listed(pairs, predicted),
            **({"held_out_predictions": listed(pairs, held)} if split == "train" else {}),
            "data_source": pa.repeat("reddit_conversation", len(hashes)),
            "split": pa.repeat(split, len(hashes)),
            "extra_info": pa.StructArray.from_arrays(list(extra_info.values()), list(extra_info)),
        }
    )
    rejected = ledger(planned["comment_id"].filter(dropped), "replies_to_or_quotes_answer")
    return {"rows": Published(table, compression), "rejected": rejected, **facts_of(split, table)}


def _commonest(lists: pa.Array) -> list[str]:
    names = lists.values.to_pylist()
    counts = (Counter(filter(None, names[start:stop])) for start, stop in pairwise(lists.offsets.to_pylist()))
    return [min(count, key=lambda name: (-count[name], name), default="") for count in counts]
