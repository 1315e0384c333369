"""Gives each person a split that depends on nobody else, so that new data moves nobody."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nextturn_assets.engine.cache import Entry
from nextturn_assets.engine.stage import stage
from nextturn_assets.engine.tables import Ints, codes_of, with_columns
from nextturn_assets.engine.work import Work
from nextturn_assets.errors import NextturnError
from nextturn_assets.recipes.turns.duplicates import WHERE
from nextturn_assets.recipes.turns.records import HASH_LENGTH, short_hashes

SPLITS = ("test", "validation", "train")
"""In the order in which they share out the hashes."""


@stage(row="a conversation with its split, and the `group_id` that decided it", private=WHERE)
def turns_splits(
    work: Work, turns_without_near_duplicates: Entry, *, seed: int, test_ratio: float, validation_ratio: float
) -> None:
    rows = turns_without_near_duplicates.rows.read()
    keys = pc.coalesce(rows["user_id_hash"], rows["origin"], rows["opening"].cast(pa.string()))
    groups = short_hashes(str(seed), keys)
    codes, distinct = codes_of(groups)
    if len(distinct) < len(SPLITS):
        raise _too_few(rows, len(distinct))
    places = np.array([int(group, 16) / 16**HASH_LENGTH for group in distinct.to_pylist()])
    splits = pa.array(SPLITS).take(splits_at(places, test_ratio, validation_ratio)[codes])
    work.save(rows=with_columns(rows.drop_columns("origin"), group_id=groups, split=splits))


def splits_at(places: NDArray[np.float64], test_ratio: float, validation_ratio: float) -> Ints:
    """Indices into SPLITS for three or more places between 0 and 1. An empty split takes the nearest that is spare."""
    edges = np.array([0, test_ratio, test_ratio + validation_ratio, 1])
    splits = np.searchsorted(edges[1:-1], places, side="right")
    for split in range(len(SPLITS)):
        sizes = np.bincount(splits, minlength=len(SPLITS))
        if not sizes[split]:
            distances = np.maximum(edges[split] - places, places - edges[split + 1])
            splits[np.where(sizes[splits] > 1, distances, np.inf).argmin()] = split
    return splits


def _too_few(rows: pa.Table, count: int) -> NextturnError:
    chats = f"{len(rows):,} conversation{'s' * (len(rows) != 1)}"
    if rows["user_id_hash"].null_count < len(rows) and len(rows) >= len(SPLITS):
        return NextturnError(
            f"Splitting by person takes 3 people, and the {chats} left have {count}. "
            'To split by conversation instead, set `user = ""` in [turns.fields].'
        )
    return NextturnError(
        f"Three splits take 3 unrelated conversations, and the {chats} left after filtering make {count}. "
        'Add chats to the source, or set `language = ""` if some are in other languages.'
    )
