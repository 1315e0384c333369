"""Scores a file of answers, or compares two."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nextturn_assets.errors import NextturnError, some
from nextturn_assets.evaluation.answers import read_answers
from nextturn_assets.evaluation.intervals import ratio_by_user
from nextturn_assets.evaluation.rouge import rouge_l
from nextturn_assets.evaluation.tags import answer_in
from nextturn_assets.evaluation.tasks import tasks_of
from nextturn_assets.release.manifest import Release


def score(
    release: Release, split: str, file: Path, against: Path | None = None, words: str = "unicode", seed: int = 42
) -> dict[str, Any]:
    tasks = {task.id: (task.user, task.target) for task in tasks_of(release, split)}
    users = [user for user, _ in tasks.values()]

    def scored(path: Path) -> tuple[Any, dict[str, Any]]:
        read = read_answers(path)
        answers, made_for = {id: it.output or "" for id, it in read.by_id.items()}, read.run.get("release", release.id)
        if made_for != release.id:
            raise NextturnError(
                f"{path.name} answers the release {made_for}, not {release.id}. Pass --release {made_for}."
            )
        if strays := [id for id in answers if id not in tasks]:
            raise NextturnError(f"{path.name} has ids that are not in {split}: {some(strays)}. Check --split.")
        scores = np.array([rouge_l(answers.get(id, ""), target, words) for id, (_, target) in tasks.items()])
        kinds = Counter(map(_kind, answers.values()))
        counts = {"missing": len(tasks) - len(answers), "empty": kinds["empty"], "untagged": kinds["untagged"]}
        return scores, _means(users, scores, seed) | counts

    scores, report = scored(file)
    report |= {"tasks": len(tasks), "users": len(set(users)), "split": split, "release": release.id}
    if against:
        others, report["against"] = scored(against)
        gain = scores - others
        tally = {"wins": int((gain > 0).sum()), "ties": int((gain == 0).sum()), "losses": int((gain < 0).sum())}
        report["difference"] = _means(users, gain, seed) | tally
    return report


def _kind(output: str) -> str:
    text, tagged = answer_in(output)
    if not text.strip():
        return "empty"
    return "tagged" if tagged else "untagged"


def _means(users: Sequence[str], scores: Any, seed: int) -> dict[str, Any]:
    sizes = Counter(users)
    weights = np.array([1 / sizes[user] for user in users])
    mean, interval = ratio_by_user(users, scores, np.ones(len(users)), seed)
    user_mean, user_interval = ratio_by_user(users, scores * weights, weights, seed)
    return {"rouge_l_f1": mean, "interval": interval, "user_mean": user_mean, "user_interval": user_interval}
