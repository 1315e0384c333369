"""How users are shared among the splits, and a history among its roles."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nextturn_assets.engine.settings import exact
from nextturn_assets.engine.tables import Ints

SPLITS = ("test", "val", "train")
"""In the order in which they take users."""
TRAIN = SPLITS.index("train")
ROLES = ("observation", "prediction", "held_out")
OBSERVATION, PREDICTION, HELD_OUT = range(3)


def _share(count: int, ratio: Any, least: int = 1) -> int:
    return max(least, int((2 * count * ratio + 1) // 2))


def split_sizes(users: int, settings: Mapping[str, Any]) -> list[int]:
    sizes = [_share(users, exact(settings[f"{split}_ratio"])) for split in SPLITS[:TRAIN]]
    return [*sizes, users - sum(sizes)]


def role_sizes(histories: Ints, settings: Mapping[str, Any]) -> Ints:
    """For each history's length, its observations, predictions and held-out predictions."""
    predicted = exact(settings["prediction_ratio"])
    held = 1 - exact(settings["observation_ratio"]) - predicted
    lengths, which = np.unique(histories, return_inverse=True)
    tasks = np.array(
        [
            (
                _share(length, predicted, settings["min_predictions"]),
                _share(length, held, settings["min_held_out_predictions"]),
            )
            for length in lengths.tolist()
        ]
    )
    return np.column_stack([lengths - tasks.sum(axis=1), tasks])[which]
