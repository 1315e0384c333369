"""A split as tasks: one thing that one person wrote, with what came before it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Literal

from nextturn_assets.errors import NextturnError, unknown
from nextturn_assets.evaluation.rouge import in_tags
from nextturn_assets.release.manifest import Release, Split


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


@dataclass(frozen=True)
class Dataset(Release):
    """A release, with what its recipe knows of it."""

    splits: tuple[Split, ...]
    read_tasks: Callable[[Release, str], Iterator[Task]]

    def default_split(self, use: Literal["train", "evaluate"]) -> str:
        return next(split.name for split in self.splits if split.use == use)


def tasks_of(release: Dataset, split: str) -> Iterator[Task]:
    if split not in (known := [it.name for it in release.splits]):
        raise unknown("split", split, known)
    return release.read_tasks(release, split)


def seeded_number(*parts: object) -> int:
    return int.from_bytes(sha256(":".join(map(str, parts)).encode()).digest()[:8])


def strangers(release: Dataset, split: str, seed: int) -> dict[str, Task]:
    """For each user, a task of the next user in a seeded circle, stripped to its history."""
    firsts: dict[str, Task] = {}
    for task in tasks_of(release, split):
        if task.user not in firsts:
            firsts[task.user] = replace(task, target="", question="")
    if len(firsts) < 2:
        raise NextturnError(f"The {split} split has one user, so there is no other user's history to show.")
    circle = sorted(firsts, key=lambda user: seeded_number(seed, "stranger", user))
    return {user: firsts[other] for user, other in zip(circle, circle[1:] + circle[:1], strict=True)}
