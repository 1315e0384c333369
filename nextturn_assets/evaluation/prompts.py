"""Tasks as a model is shown them: with a control in place of their history, and within a token limit."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from nextturn_assets.engine.files import FileState
from nextturn_assets.engine.work import scratch_work
from nextturn_assets.errors import NextturnError
from nextturn_assets.evaluation.tasks import Dataset, Task, strangers, tasks_of
from nextturn_assets.steps.tokenizer import local_tokenizer
from nextturn_assets.steps.tokenizer import tokenizer as tokenizer_stage
from nextturn_assets.steps.tokens import count_tokens

CUT = "[…] "


@dataclass(frozen=True)
class Showing:
    split: str
    history: str = "own"
    """`own`, `none` or `other`."""
    max_tokens: int | None = None
    seed: int = 42


@contextmanager
def counting_with(name: str, base: Path) -> Iterator[Path]:
    """The folder of a tokenizer. A path starts at `base`."""
    with scratch_work() as work:
        files = {name: FileState.of(path, str(path)) for name, path in (local_tokenizer(name, base) or {}).items()}
        tokenizer_stage.run(work, tokenizer=name, local=files)
        yield work.folder


def shown_tasks(
    release: Dataset,
    showing: Showing,
    tokenizer: Path | None,
    shortened: Counter[str],
    *,
    chat: bool,
    training: bool = False,
    limit: int | None = None,
) -> Iterator[Task]:
    """`shortened` is told how many tasks lost history, and how many part of their question too."""
    others = strangers(release, showing.split, showing.seed) if showing.history == "other" else {}
    for task in islice((task for task in tasks_of(release, showing.split) if task.trainable or not training), limit):
        if showing.history != "own":
            task = replace(task, history=others[task.user].history if others else ())
        if (most := showing.max_tokens) and tokenizer:

            def fits(task: Task) -> bool:
                return bool(count_tokens(tokenizer, [task.chat_prompt if chat else task.prompt])[0] <= most)

            task = task if fits(task) else _shorten(task, fits, shortened)
        yield task


def _shorten(task: Task, fits: Callable[[Task], bool], shortened: Counter[str]) -> Task:
    """Drops the oldest history first, and only when none is left the start of the question."""

    def without_oldest(count: int) -> Task:
        return replace(task, history=task.history[count:])

    def without_start(count: int) -> Task:
        return replace(task, history=(), question=CUT + task.question[count:])

    for loss, cut, most in (
        ("history", without_oldest, len(task.history)),
        ("question", without_start, len(task.question) - 1),
    ):
        if fits(cut(most)):
            shortened[loss] += 1
            return cut(bisect_left(range(most), True, key=lambda count: fits(cut(count))))
    raise NextturnError(f"The token limit leaves no room for the question of {task.id}. Raise it.")
