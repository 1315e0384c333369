"""Some rows of each shard, as small items that a worker reads for itself."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nextturn_assets.engine.tables import Ints, Shards, read_shard


class Selection(NamedTuple):
    path: Path
    rows: Ints
    first: int
    """The index of its first row among all that were selected."""

    def read(self) -> pa.Table:
        return read_shard(self.path).take(self.rows)

    def share_of(self, values: Ints) -> Ints:
        """Its part of an array that has a value for each selected row."""
        return values[self.first : self.first + len(self.rows)]


def selections(shards: Shards, positions: Ints) -> list[Selection]:
    """The rows at these ascending positions. A shard that holds none is left out."""
    starts = shards.starts
    bounds = pairwise(np.searchsorted(positions, starts).tolist())
    return [
        Selection(path, positions[low:high] - start, low)
        for path, start, (low, high) in zip(shards.paths, starts, bounds, strict=False)
        if high > low
    ]
