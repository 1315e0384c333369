"""Where one conversation, comment or user went, from the ledgers behind the current release."""

from collections.abc import Callable
from functools import cache
from typing import Any

import pyarrow.compute as pc

from nextturn_assets.engine.cache import Cache, Entry
from nextturn_assets.engine.tables import Shards, read_shard
from nextturn_assets.errors import NextturnError
from nextturn_assets.pipeline.graph import with_upstream

Fate = dict[str, Any]
REASONS = {
    "other_language_label": "it is labelled {value!r}",
    "no_followup": "its chain has {value} messages, and a follow-up takes 3",
    "repeated_id": "another record has the same id",
    "deleted": "it is marked as deleted",
    "no_path_to_root": "no alternating chain of live messages leads to it from the start of its tree",
    "not_best_ranked": "it is or follows an answer that ranks below {value}",
    "part_of_conversation": "it is a message of the conversation {value}",
    "other_language_detected": "langid detects {value!r}",
    "duplicate": "it duplicates {value}",
    "prompt_too_long": "its prompt has {value} tokens",
    "target_too_long": "its target has {value} tokens",
    "text_too_long": "its text has {value} tokens",
    "opens_demonstration": "it is the opening of the demonstration {value}",
    "opens_with_validation": "it opens with the validation conversation {value}",
    "not_a_reply": "it is a post; it still serves as context",
    "author_gone": "its author is deleted or unknown; it still serves as context",
    "text_gone": "its text is blank or removed",
    "no_timestamp": "it has no time; it still serves as context",
    "bot": "{value} is taken for a bot; it still serves as context",
    "too_few_comments": "the user has {value} comments that count",
    "beyond_max_users": "the user is number {value} in hash order",
    "downsampled": "the user has {value} comments, more than a history keeps",
    "replies_to_or_quotes_answer": "as a train prediction it would reply to or quote an evaluation answer",
}


class Ledgers:
    def __init__(self, store: Cache, dataset: str) -> None:
        release = store.current(f"{dataset}_release")
        self.dataset, self.stages = dataset, [stage.name for stage in with_upstream([dataset])[:-1]]

        @cache
        def shards(stage: str, kind: str) -> Shards:
            entry = release and Entry.at(store.folder(stage, release.record.notes["entries"].get(stage, "")))
            if not entry or not entry.intact():
                raise NextturnError(f"The ledgers of {dataset} are not in the cache. Run `nextturn build {dataset}`.")
            return Shards.of(entry.folder, entry.record.files, kind)

        self._shards: Callable[[str, str], Shards] = shards

    def why(self, id: str) -> Fate:
        """The first fate, with all of them under `matches` if several records have this id."""
        fates = self._conversation(id) if self.dataset == "followups" else self._comment(id) or self._user(id)
        if not fates:
            raise NextturnError(f"The {self.dataset} source has nothing with the id {id!r}.")
        return fates[0] | ({"matches": fates} if len(fates) > 1 else {})

    def _find(self, stage: str, kind: str, column: str, *ids: str) -> list[dict[str, Any]]:
        found = []
        for path in self._shards(stage, kind).paths:
            values = read_shard(path, [column])[0]
            # An id that different conversations shared has gained a suffix.
            matches = pc.match_substring_regex(values, "^(" + "|".join(map(_literal, ids)) + ")(#[0-9a-f]{8})?$")
            if pc.any(matches).as_py():
                found += read_shard(path).filter(matches).to_pylist()
        return found

    def _rejections(self, kind: str, *ids: str) -> list[Fate]:
        return [
            {**row, "stage": stage, "explanation": REASONS[row["reason"]].format(value=row["value"])}
            for stage in reversed(self.stages)
            for row in self._find(stage, kind, "id", *ids)
        ]

    def _conversation(self, id: str) -> list[Fate]:
        kept: dict[str, Fate] = {}
        for stage in ("source_examples", "fewshot_demonstrations", "finetuning", "validation_prefix"):
            for row in self._find(stage, "rows", "conversation_id", id):
                split, own = stage.removesuffix("_prefix"), row["conversation_id"]
                kept[own] = {"id": own, "split": split, "splits": [*kept.get(own, {}).get("splits", []), split]}
        rejections = self._rejections("rejected", id)
        for fate in rejections:
            if fate["stage"] == "finetuning":
                kept[fate["id"]]["explanation"] = f"not in finetuning, because {fate['explanation']}"
        return [*kept.values(), *(fate for fate in rejections if fate["stage"] != "finetuning")]

    def _comment(self, id: str) -> list[Fate]:
        ids = (id, f"t1_{id}", f"t3_{id}")
        rejections = self._rejections("rejected", *ids)
        dropped = {fate["id"] for fate in rejections if fate["stage"] == "chiron_train"}
        kept = [
            {"id": row["comment_id"], **{key: row[key] for key in ("split", "role", "user_id_hash")}}
            for row in self._find("chiron_user_splits", "rows", "comment_id", *ids)
            if row["comment_id"] not in dropped
        ]
        return sorted([*kept, *rejections], key=lambda fate: fate["id"] != id)

    def _user(self, id: str) -> list[Fate]:
        name = id.removeprefix("/").removeprefix("u/")
        for user in self._find("chiron_users", "rows", "author", name) or self._find(
            "chiron_users", "rows", "user_id_hash", id
        ):
            history = self._find("chiron_user_splits", "rows", "user_id_hash", user["user_id_hash"])
            return [
                {
                    "id": id,
                    "split": history[0]["split"],
                    "user_id_hash": user["user_id_hash"],
                    "comments": user["comments"],
                }
            ]
        return self._rejections("rejected_users", name)


def _literal(text: str) -> str:
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)
