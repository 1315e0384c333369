"""A split as tasks: one thing that one person wrote, with what came before it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256

from nextturn_assets.errors import NextturnError, unknown
from nextturn_assets.evaluation.rouge import in_tags
from nextturn_assets.recipes.chiron import template
from nextturn_assets.recipes.followups.rendering import INSTRUCTION
from nextturn_assets.release.jsonl import rows_in
from nextturn_assets.release.manifest import Release

HELD_OUT = "held_out"
"""Stands for the held-out predictions of chiron's train users."""
EVALUATION_SPLIT = {"followups": "validation", "chiron": "val"}
TRAINING_SPLIT = {"followups": "finetuning", "chiron": "train"}


@dataclass(frozen=True)
class Task(ABC):
    id: str
    user: str
    target: str
    history: tuple[str, ...]
    """The person's past, oldest first, as the prompt shows it."""
    question: str

    @property
    @abstractmethod
    def prompt(self) -> str:
        """The text for a model to answer or continue."""

    @property
    def chat_prompt(self) -> str:
        """The prompt for a chat model, which asks for the answer in tags."""
        return self.prompt

    @property
    def previous_turn(self) -> str:
        return self.question

    @property
    @abstractmethod
    def own_texts(self) -> list[str]:
        """What the person wrote in `history`."""

    @property
    def trainable(self) -> bool:
        return True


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


@dataclass(frozen=True)
class ChatTask(Task):
    """The question is the assistant's last message, and the history is every message before it."""

    prefix: str

    @property
    def prompt(self) -> str:
        return f"{self.prefix}Conversation:\n{''.join(self.history)}Assistant: {self.question}\nHuman: "

    @property
    def chat_prompt(self) -> str:
        return f"{self.prompt}\n\nPut that message inside {in_tags('')}."

    @property
    def own_texts(self) -> list[str]:
        return [line.removeprefix("Human: ")[:-1] for line in self.history if line.startswith("Human: ")]


def tasks_of(release: Release, split: str) -> Iterator[Task]:
    known = [*release.manifest.splits, *[HELD_OUT] * (release.manifest.dataset == "chiron")]
    if split == "finetuning" and split not in known:
        raise NextturnError("This release has no finetuning rows. Set followups.finetuning = true and build again.")
    if split not in known:
        raise unknown("split", split, known)
    return (_chat_tasks if release.manifest.dataset == "followups" else _forum_tasks)(release, split)


def _chat_tasks(release: Release, split: str) -> Iterator[Task]:
    for row in rows_in(release.files(split), ["conversation_id", "annotator_id", "prompt", "target", "messages"]):
        *earlier, last = (message["content"] for message in row["messages"])
        history = tuple(f"{('Human', 'Assistant')[number % 2]}: {text}\n" for number, text in enumerate(earlier))
        user = row["annotator_id"] or row["conversation_id"]
        task = ChatTask(row["conversation_id"], user, row["target"], history, last, prefix="")
        yield replace(task, prefix=row["prompt"].removesuffix(task.prompt) or INSTRUCTION)


def _forum_tasks(release: Release, split: str) -> Iterator[Task]:
    held = split == HELD_OUT
    column, ids = (
        ("held_out_predictions", "held_out_comment_ids") if held else ("predictions", "prediction_comment_ids")
    )
    for row in rows_in(release.files("train" if held else split), ["observations", column, "extra_info"]):
        user, history = row["extra_info"]["user_id_hash"], tuple(row["observations"])
        for id, task in zip(row["extra_info"][ids], row[column], strict=True):
            yield ForumTask(id, user, task["ground_truth"], history, task["question"])


def seeded_number(*parts: object) -> int:
    return int.from_bytes(sha256(":".join(map(str, parts)).encode()).digest()[:8])


def strangers(release: Release, split: str, seed: int) -> dict[str, Task]:
    """For each user, a task of the next user in a seeded circle, stripped to its history."""
    firsts: dict[str, Task] = {}
    for task in tasks_of(release, split):
        if task.user not in firsts:
            firsts[task.user] = replace(task, target="", question="")
    if len(firsts) < 2:
        raise NextturnError(f"The {split} split has one user, so there is no other user's history to show.")
    circle = sorted(firsts, key=lambda user: seeded_number(seed, "stranger", user))
    return {user: firsts[other] for user, other in zip(circle, circle[1:] + circle[:1], strict=True)}
