"""Intervals for ratios of sums. People are resampled whole, since one person's tasks are alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np

RESAMPLES = 2000


def ratio_by_user(users: Sequence[Any], numerators: Any, denominators: Any, seed: int) -> tuple[float, list[float]]:
    """The ratio of the two sums, and its 95% percentile bootstrap interval."""
    _, which = np.unique(np.array(users), return_inverse=True)
    top, bottom = np.bincount(which, numerators), np.bincount(which, denominators)
    generator = np.random.default_rng(abs(seed))
    draws = (generator.integers(len(top), size=len(top)) for _ in range(RESAMPLES))
    ratios = [top.take(draw).sum() / bottom.take(draw).sum() for draw in draws]
    return float(top.sum() / bottom.sum()), np.quantile(ratios, [0.025, 0.975]).tolist()
