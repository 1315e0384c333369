"""Answers that need no model."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from nextturn_assets.errors import NextturnError
from nextturn_assets.evaluation.answers import Answer
from nextturn_assets.evaluation.rouge import in_tags, words_of
from nextturn_assets.evaluation.tasks import Task, seeded_number, strangers

BASELINES = ("previous-turn", "own-random", "own-similar", "stranger")


def baseline_answers(name: str, tasks: Sequence[Task], seed: int) -> Iterator[Answer]:
    others = strangers(tasks, seed) if name == "stranger" else {}
    for task in tasks:
        texts = others.get(task.user, task).own_texts
        if name == "previous-turn":
            text = task.previous_turn
        elif not texts:
            raise NextturnError(f"The {name} baseline needs a history to choose from.")
        elif name == "own-similar":
            text = _most_similar(texts, task.previous_turn)
        else:
            text = texts[seeded_number(seed, name, task.id) % len(texts)]
        yield Answer(task.id, in_tags(text))


def _most_similar(texts: list[str], turn: str) -> str:
    """By the Jaccard similarity of their sets of words."""
    wanted = _vocabulary(turn)

    def similarity(text: str) -> float:
        shared = len((own := _vocabulary(text)) & wanted)
        return shared / (len(own) + len(wanted) - shared or 1)

    return max(texts, key=similarity)


@lru_cache(maxsize=512)
def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(words_of(text))
