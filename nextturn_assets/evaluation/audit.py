"""Overlap between evaluation answers and all that is trained on or shown in their own prompts."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from nextturn_assets.evaluation.audit_prints import Lookup, Prints, join_prints, prints_of
from nextturn_assets.evaluation.tasks import tasks_of
from nextturn_assets.recipes.chiron.tasks import HELD_OUT
from nextturn_assets.recipes.chiron.template import parts_of
from nextturn_assets.release.jsonl import rows_in
from nextturn_assets.release.manifest import Release

FINDINGS = pa.schema(
    {name: pa.string() for name in ("id", "split", "kind", "place", "other_id")} | {"shared_runs": pa.int64()}
)
LEAKS = ("exact", "ngram")
"""The other kinds, `shared_opening` and `shared_annotator`, show no answer but make the splits alike."""
_BATCH = 1000
Item = TypeVar("Item")
Result = TypeVar("Result")


class Text(NamedTuple):
    id: str
    text: str
    owner: str = ""


class Place(NamedTuple):
    name: str
    passages: Iterable[Text]
    owners: list[str] | None = None
    """If given, each answer is compared only with the passages that have this owner."""


def audit(release: Release) -> tuple[pa.Table, dict[str, Any]]:
    """The findings, and their summary."""
    answers, splits, places, shared = (_followups if release.manifest.dataset == "followups" else _chiron)(release)
    parts = list(
        _in_threads(lambda batch: prints_of([answer.text for answer in batch], by_line=False), _batches(answers))
    )
    prints = join_prints(parts, range(0, len(answers), _BATCH))
    rows = [
        (answers[answer].id, splits[answer], kind, place.name, other, runs)
        for place in places
        for answer, kind, other, runs in _search(prints, place)
    ]
    leaking = Counter(place for _, place in {(row[0], row[3]) for row in rows})
    summary = {
        "release": release.id,
        "answers": len(answers),
        "answers_with_overlap": len({row[0] for row in rows}),
        "by_place": {place.name: leaking[place.name] for place in places},
        "shared": dict(Counter(row[2] for row in shared)),
    }
    columns = list(zip(*rows, *shared, strict=True)) or [()] * len(FINDINGS)
    return pa.table(dict(zip(FINDINGS.names, map(list, columns), strict=True)), FINDINGS), summary


def _search(answers: Prints, place: Place) -> Iterator[tuple[int, str, str, int]]:
    numbers = {owner: number for number, owner in enumerate(place.owners or ())}

    def owned(prints: Prints, owners: Iterable[str]) -> Prints:
        return prints.within(np.array([numbers[owner] for owner in owners])) if numbers else prints

    def scan(batch: list[Text]) -> tuple[list[str], Any, Any]:
        prints = owned(
            prints_of([passage.text for passage in batch], by_line=True), (passage.owner for passage in batch)
        )
        ids = [passage.id for passage in batch]
        return ids, runs.matches(prints.runs, prints.run_texts), wholes.matches(prints.wholes, prints.whole_texts)

    answers = owned(answers, place.owners or ())
    runs, wholes = Lookup(answers.runs, answers.run_texts), Lookup(answers.wholes, answers.whole_texts)
    passage_ids: list[str] = []
    for ids, *matches in _in_threads(scan, _batches(place.passages)):
        for lookup, (keys, passages) in zip((runs, wholes), matches, strict=True):
            lookup.note(keys, passages + len(passage_ids))
        passage_ids += ids
    counts: Counter[tuple[int, str]] = Counter()
    for (answer, passage), count in runs.pairs().items():
        counts[answer, passage_ids[passage]] += count
    exact = {(answer, passage_ids[passage]) for answer, passage in wholes.pairs()}
    for pair in sorted(exact | counts.keys()):
        yield pair[0], "exact" if pair in exact else "ngram", pair[1], counts[pair]


def _chiron(release: Release) -> tuple[list[Text], list[str], list[Place], list[Any]]:
    evaluated = ("val", "test", HELD_OUT)
    answers, splits = [], []
    for split in evaluated:
        for task in tasks_of(release, split):
            answers.append(Text(task.id, task.target, task.user))
            splits.append(split)

    def observations(*splits: str) -> Iterator[Text]:
        for row in rows_in((file for split in splits for file in release.files(split)), ["observations", "extra_info"]):
            user = row["extra_info"]["user_id_hash"]
            for observation in row["observations"]:
                yield Text(user, observation.removeprefix("Post title: ").replace("\nComment: ", "\n", 1), user)

    def predictions() -> Iterator[Text]:
        seen = set()
        for task in tasks_of(release, "train"):
            for part in (task.target, *parts_of(task.question)):
                # A post stands in the question of every task in its thread.
                if hash(part) not in seen:
                    seen.add(hash(part))
                    yield Text(task.id, part)

    questions = (
        Text(task.id, part, task.id)
        for split in evaluated
        for task in tasks_of(release, split)
        for part in parts_of(task.question)
    )
    places = [
        Place("train_observations", observations("train")),
        Place("train_predictions", predictions()),
        Place("own_question", questions, [answer.id for answer in answers]),
        # A held-out task's own observations are among those of train.
        Place("own_observations", observations("val", "test"), [answer.owner for answer in answers]),
    ]
    return answers, splits, places, []


def _followups(release: Release) -> tuple[list[Text], list[str], list[Place], list[Any]]:
    splits = release.manifest.splits

    def conversations(split: str, skip: int = 0) -> Iterator[tuple[str, str | None, list[str]]]:
        rows = (
            rows_in(release.files(split), ["conversation_id", "annotator_id", "training_messages"])
            if split in splits
            else ()
        )
        for row in islice(rows, skip, None):
            yield (
                row["conversation_id"],
                row["annotator_id"],
                [message["content"] for message in row["training_messages"]],
            )

    evaluated = list(conversations("validation"))
    # Without a finetuning split, the rows beyond validation are what a user would train on.
    trained = ("finetuning", 0) if "finetuning" in splits else ("source_examples", len(evaluated))
    openings: dict[str, str] = {}
    annotators: dict[str | None, str] = {}
    places = []
    for split, skip in (trained, ("fewshot_demonstrations", 0)):
        for id, annotator, texts in conversations(split, skip):
            openings.setdefault(texts[0], id)
            annotators.setdefault(annotator, id)
        places.append(Place(split, (Text(id, text) for id, _, texts in conversations(split, skip) for text in texts)))
    contexts = [Text(id, text, id) for id, _, texts in evaluated for text in texts[:-1]]
    places.append(Place("own_conversation", contexts, [id for id, _, _ in evaluated]))
    shared = [
        (id, "validation", kind, "training", other, 0)
        for id, annotator, texts in evaluated
        for kind, other in (
            ("shared_opening", openings.get(texts[0])),
            ("shared_annotator", annotator and annotators.get(annotator)),
        )
        if other
    ]
    return [Text(id, texts[-1]) for id, _, texts in evaluated], ["validation"] * len(evaluated), places, shared


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, _BATCH)), [])


def _in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """In order, and with few items in memory. NumPy does most of the work, and lets threads run side by side."""
    count = min(os.cpu_count() or 1, 4)
    with ThreadPoolExecutor(count) as threads:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(threads.submit(function, item))
            if len(running) > 2 * count:
                yield running.popleft().result()
        yield from (future.result() for future in running)
