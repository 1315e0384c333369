"""Checks the chiron promises. Each shard is reduced to narrow facts, and the promises are judged on those."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from nextturn_assets.engine.promises import Broken, Uncheckable, refute
from nextturn_assets.engine.tables import Mask, as_array, as_integers, codes_of, list_lengths, text_bytes, with_columns
from nextturn_assets.recipes.chiron.cleaning import COMMENT_WITHHELD, MENTION, QUOTE_WITHHELD, REMOVAL_NOTICE
from nextturn_assets.recipes.chiron.shares import HELD_OUT, OBSERVATION, PREDICTION, SPLITS, role_sizes, split_sizes
from nextturn_assets.recipes.chiron.template import comment_in
from nextturn_assets.recipes.chiron.writing import reply_path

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
class Checker:
    user_facts: Mapping[str, pa.Table]
    text_facts: Mapping[str, pa.Table]
    settings: Mapping[str, Any]
    corpus: pa.Table | None
    """The linked utterances. Times and parents are not in the splits."""

    def users_apart(self) -> None:
        codes, hashes = codes_of(self._users)
        refute(hashes.filter(np.bincount(codes) > 1).to_pylist(), "users who appear twice")

    def split_by_hash(self) -> None:
        users, sizes = self._users, [len(self.user_facts[split]) for split in SPLITS]
        refute(users[1:].filter(pc.less(users[1:], users[:-1])).to_pylist(), "users out of order")
        if sizes != (wanted := split_sizes(len(users), self.settings)) or len(users) > self.settings["max_users"]:
            raise Broken(f"test, val and train have {sizes} users; the settings give {wanted}, up to max_users")

    def history_shares(self) -> None:
        longest = self.settings["max_comments_per_user"] or np.inf
        for split, users in self.user_facts.items():
            found = np.column_stack([as_integers(users[count]) for count in COUNTS])
            # Train may have lost predictions, so any history at least as long as what is left may explain a row.
            lengths = np.arange(1, 2 * found.sum(axis=1).max() / self.settings["observation_ratio"], dtype=np.int64)
            lengths = lengths[(lengths >= min(self.settings["min_comments"], longest)) & (lengths <= longest)]
            allowed = role_sizes(lengths, self.settings).tolist() if len(lengths) else []
            if split == "train":
                most = {(seen, held): predicted for seen, predicted, held in allowed}
                least = self.settings["min_predictions"]
                fits = [least <= predicted <= most.get((seen, held), 0) for seen, predicted, held in found.tolist()]
            else:
                merged = {(seen, predicted + held, 0) for seen, predicted, held in allowed}
                fits = [tuple(counts) in merged for counts in found.tolist()]
            wrong = pc.invert(pc.and_(users["sound"], pa.array(fits)))
            refute(users["user_id_hash"].filter(wrong).to_pylist(), f"users of {split} with other counts")

    def time_order(self) -> None:
        tasks = self._tasks
        # Stable, so a user's held-out tasks stay after their predictions.
        tasks = tasks.take(pc.sort_indices(tasks["user"]))
        times = self._corpus["time"].take(tasks["row"])
        backwards = pc.and_(pc.equal(tasks["user"][1:], tasks["user"][:-1]), pc.less(times[1:], times[:-1]))
        refute(tasks["id"].filter(tasks["row"].is_null()).to_pylist(), "tasks that the source lacks")
        refute(tasks["id"][1:].filter(backwards).to_pylist(), "tasks older than the one before")

    def no_names(self) -> None:
        for split in SPLITS:
            if not pc.all(self.user_facts[split]["plain"]).as_py():
                raise Broken(f"{split} has a field that the card does not list")
            texts = self.text_facts[split]
            refute(
                pc.unique(texts["user"].filter(texts["names"])).to_pylist(),
                f"users of {split} whose text names someone",
            )

    def answers_withheld(self) -> None:
        if not self.settings["withhold_answers"]:
            raise Uncheckable("Not promised: withhold_answers is off.")
        corpus, tasks, train = self._corpus, self._tasks.filter(self._tasks["row"].is_valid()), self.text_facts["train"]
        answers, predictions = tasks.filter(tasks["is_answer"]), tasks.filter(pc.invert(tasks["is_answer"]))
        # People do repeat each other, so a text only counts if no other utterance has it.
        is_answer = np.zeros(len(corpus), dtype=bool)
        is_answer[as_integers(answers["row"])] = True
        trained = train["hash"].filter(pc.not_equal(train["role"], HELD_OUT))
        suspects = answers.filter(pc.is_in(answers["hash"], trained))
        copied = pc.invert(pc.is_in(suspects["hash"], corpus["text_hash"].filter(~is_answer)))
        refute(suspects["id"].filter(copied).to_pylist(), "answers that stand in train")

        parents, threads = as_integers(corpus["parent"]).data, as_integers(corpus["thread"]).data
        answer_rows, leaks = set(np.flatnonzero(is_answer).tolist()), []
        columns = (predictions[name].to_pylist() for name in ("id", "row", "markers", "quotes"))
        for id, row, markers, quotes in zip(*columns, strict=True):
            path, _ = reply_path(row, threads[row], parents, self.settings["max_context_comments"])
            replies = parents[row] in answer_rows and threads[parents[row]] == threads[row]
            if len(answer_rows.intersection(path)) > markers or (quotes and replies):
                leaks.append(id)
        refute(leaks, "train predictions that show or quote an answer")

    @property
    def _users(self) -> pa.Array:
        return as_array(pa.concat_tables(self.user_facts[split] for split in SPLITS)["user_id_hash"])

    @property
    def _corpus(self) -> pa.Table:
        if self.corpus is None:
            raise Uncheckable("It takes the source in raw/, which is not here.")
        return self.corpus

    @cached_property
    def _tasks(self) -> pa.Table:
        tasks = pa.concat_tables(
            with_columns(texts, is_answer=pc.or_(pc.equal(texts["role"], HELD_OUT), split != "train"))
            for split, texts in self.text_facts.items()
        )
        tasks = tasks.filter(pc.not_equal(tasks["role"], OBSERVATION))
        # The few ids make the hash table, not the many.
        rows = np.flatnonzero(pc.is_in(self._corpus["id"], tasks["id"]))
        return with_columns(tasks, row=pa.array(rows).take(pc.index_in(tasks["id"], self._corpus["id"].take(rows))))
