"""Reduces each shard of a split to the narrow facts that the promises are judged on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from nextturn_assets.engine.promises import Uncheckable
from nextturn_assets.engine.tables import Mask, as_array, as_integers, list_lengths, text_bytes, with_columns
from nextturn_assets.recipes.chiron.cleaning import COMMENT_WITHHELD, MENTION, QUOTE_WITHHELD, REMOVAL_NOTICE
from nextturn_assets.recipes.chiron.shares import HELD_OUT, OBSERVATION, PREDICTION, SPLITS
from nextturn_assets.recipes.chiron.template import comment_in

COLUMNS = {"observations", "predictions", "held_out_predictions", "data_source", "split", "extra_info"}
COUNTS = ("n_observations", "n_predictions", "n_held_out_predictions")
INFO = {"user_id_hash", "subreddit", "n_comments", *COUNTS, "prediction_comment_ids", "held_out_comment_ids"}
_TEXTS = pa.schema(
    {
        "user": pa.string(),
        "id": pa.string(),
        "role": pa.int64(),
        "hash": pa.uint64(),
        "names": pa.bool_(),
        "markers": pa.int64(),
        "quotes": pa.bool_(),
    }
)


def facts_of(split: str, table: pa.Table) -> dict[str, pa.Table]:
    """`user_facts` has a row for each user, and `text_facts` one for each observation and task."""
    info = pa.Table.from_struct_array(table["extra_info"])
    hashes, observations = info["user_id_hash"], as_array(pc.list_flatten(table["observations"]))
    owners = hashes.take(pc.list_parent_indices(table["observations"]))
    texts = [_text_facts(owners, OBSERVATION, list(map(comment_in, observations.to_pylist())), _mentions(observations))]
    sound = list_lengths(table["observations"]) == as_integers(info["n_observations"])
    sound &= sum(as_integers(info[count]) for count in COUNTS) == as_integers(info["n_comments"])
    sound &= ("held_out_predictions" in table.column_names) == (split == "train")
    for role, column, id_field in (
        (PREDICTION, "predictions", "prediction_comment_ids"),
        (HELD_OUT, "held_out_predictions", "held_out_comment_ids"),
    ):
        if column in table.column_names:
            sizes = list_lengths(table[column])
            paired = sizes == list_lengths(info[id_field])
            sound &= paired & (sizes == as_integers(info[COUNTS[role]]))
            lists = table[column] if paired.all() else table[column].filter(paired)
            questions, truths = as_array(pc.list_flatten(lists)).flatten()
            owners = hashes.filter(paired).take(pc.list_parent_indices(lists))
            facts = _text_facts(owners, role, truths.to_pylist(), _mentions(questions) | _mentions(truths))
            facts = with_columns(facts, id=pc.list_flatten(info[id_field].filter(paired)))
            if split == "train" and role == PREDICTION:
                markers = [text.count(COMMENT_WITHHELD.encode()) for text in questions.cast(pa.binary()).to_pylist()]
                facts = with_columns(facts, markers=pa.array(markers, pa.int64()), quotes=_has_quote(truths))
            texts.append(facts)
    plain = set(table.column_names) <= COLUMNS and set(info.column_names) <= INFO
    labelled = np.asarray(pc.equal(table["split"], split), dtype=bool)
    users = with_columns(
        info.select(["user_id_hash", *COUNTS]), sound=sound & labelled, plain=np.full(len(table), plain)
    )
    return {"user_facts": users, "text_facts": pa.concat_tables(texts)}


def _text_facts(users: Any, role: int, comments: list[str], names: Mask) -> pa.Table:
    notices = [comment.startswith("Sorry ") and bool(REMOVAL_NOTICE.match(comment)) for comment in comments]
    columns = {
        "user": users,
        "role": np.full(len(comments), role),
        "hash": [xxh3_64_intdigest(comment.encode()) for comment in comments],
        "names": names | np.array(notices, dtype=bool),
    }
    return pa.table(
        {field.name: columns.get(field.name, pa.nulls(len(comments), field.type)) for field in _TEXTS}, _TEXTS
    )


def _mentions(texts: Any) -> Mask:
    """Only texts with a slash in a telling place are worth a pattern's time."""
    data, bounds = text_bytes(texts)
    slashes = np.flatnonzero(data[:-1] == ord("/"))
    before = data[slashes - 1] | 32
    telling = ((before == ord("u")) | (before == ord("r")) & (data[slashes - 2] == ord("e"))) & (
        data[slashes + 1] != ord("[")
    )
    found = np.zeros(len(texts), dtype=bool)
    for slash in slashes[telling].tolist():
        row = np.searchsorted(bounds, slash, side="right") - 1
        around = data[max(bounds[row], slash - 16) : min(bounds[row + 1], slash + 8)].tobytes().decode("latin-1")
        found[row] |= any(match.end(1) == min(slash - bounds[row], 16) + 1 for match in MENTION.finditer(around))
    return found


def _has_quote(texts: Any) -> Any:
    return pc.match_substring_regex(pc.replace_substring(texts, QUOTE_WITHHELD, ""), r"(?m)^ *>")


@dataclass(frozen=True)
class Facts:
    user_facts: Mapping[str, pa.Table]
    text_facts: Mapping[str, pa.Table]
    settings: Mapping[str, Any]
    linked: pa.Table | None
    """The linked utterances. Times and parents are not in the splits."""

    @property
    def users(self) -> pa.Array:
        return as_array(pa.concat_tables(self.user_facts[split] for split in SPLITS)["user_id_hash"])

    @property
    def corpus(self) -> pa.Table:
        if self.linked is None:
            raise Uncheckable("It takes the source in raw/, which is not here.")
        return self.linked

    @cached_property
    def tasks(self) -> pa.Table:
        tasks = pa.concat_tables(
            with_columns(texts, is_answer=pc.or_(pc.equal(texts["role"], HELD_OUT), split != "train"))
            for split, texts in self.text_facts.items()
        )
        tasks = tasks.filter(pc.not_equal(tasks["role"], OBSERVATION))
        # The few ids make the hash table, not the many.
        rows = np.flatnonzero(pc.is_in(self.corpus["id"], tasks["id"]))
        return with_columns(tasks, row=pa.array(rows).take(pc.index_in(tasks["id"], self.corpus["id"].take(rows))))
