"""A chiron split as evaluation tasks."""

from collections.abc import Iterator
from dataclasses import dataclass

from nextturn_assets.evaluation.rouge import in_tags
from nextturn_assets.evaluation.tasks import Task
from nextturn_assets.recipes.chiron import template
from nextturn_assets.release.jsonl import rows_in
from nextturn_assets.release.manifest import Release

HELD_OUT = "held_out"
"""Stands for the held-out predictions of the train users."""


@dataclass(frozen=True)
class ForumTask(Task):
    @property
    def prompt(self) -> str:
        records = "".join(f"- {observation}\n" for observation in self.history)
        return (
            "You are the person whose past comments are listed here.\n\n"
            f"<person_records>\n{records}</person_records>\n\n{self.question}\n\n"
            f"Put the reply, and nothing else, inside {in_tags('')}."
        )

    @property
    def previous_turn(self) -> str:
        return "".join(template.parts_of(self.question)[-1:])

    @property
    def own_texts(self) -> list[str]:
        return list(map(template.comment_in, self.history))

    @property
    def trainable(self) -> bool:
        return not template.touches_answer(self.question, self.target)


def tasks(release: Release, split: str) -> Iterator[Task]:
    held = split == HELD_OUT
    column, ids = (
        ("held_out_predictions", "held_out_comment_ids") if held else ("predictions", "prediction_comment_ids")
    )
    for row in rows_in(release.files("train" if held else split), ["observations", column, "extra_info"]):
        user, history = row["extra_info"]["user_id_hash"], tuple(row["observations"])
        for id, task in zip(row["extra_info"][ids], row[column], strict=True):
            yield ForumTask(id, user, task["ground_truth"], history, task["question"])
