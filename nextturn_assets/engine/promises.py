"""Promises: what a dataset card says of its rows, in a form that can be checked."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from nextturn_assets.engine.cache import Check
from nextturn_assets.errors import NextturnError, some


class Broken(Exception):
    """Raised by a check, with the evidence."""


class Uncheckable(Exception):
    """Raised by a check that lacks what it needs."""


class BrokenPromises(NextturnError):
    def __init__(self, checks: list[Check]) -> None:
        broken = "; ".join(f"{check.name}: {check.detail}" for check in checks if check.passed is False)
        super().__init__(f"A promise of the dataset card is broken, so nothing was released. {broken}")
        self.checks = checks


@dataclass(frozen=True)
class Promise:
    name: str
    text: str


def refute(ids: Iterable[object], what: str) -> None:
    if offenders := list(ids):
        raise Broken(f"{what}: {some(offenders)}")


def run_checks(promises: Iterable[Promise], checker: object) -> list[Check]:
    """Each promise is checked by the checker's method of the same name, which may return a remark."""
    checks = []
    for promise in promises:
        method: Callable[[], Any] = getattr(checker, promise.name)
        try:
            checks.append(Check(promise.name, True, method() or ""))
        except Broken as evidence:
            checks.append(Check(promise.name, False, str(evidence)))
        except Uncheckable as lack:
            checks.append(Check(promise.name, None, str(lack)))
    return checks


def require(checks: list[Check]) -> list[Check]:
    if any(check.passed is False for check in checks):
        raise BrokenPromises(checks)
    return checks
