"""Finds the rows whose text is nearly that of a longer row. MinHash proposes pairs, and exact Jaccard decides.

A row may be seen in several views, such as a whole conversation and its human messages. It is a near-duplicate only if
it is one in every view.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nextturn_assets.engine.tables import Ints, Shards, lists_of, offsets_of, run_starts
from nextturn_assets.engine.work import TRANSIT, Tables, Work
from nextturn_assets.steps.selections import Selection, selections
from nextturn_assets.steps.words import Hashes, Words

SHINGLE_WORDS = 5
THRESHOLD = 0.8
# A pair at the threshold agrees on a band with a chance of 0.8 ** 4, and on none of 16 once in 4,600.
_BANDS, _BAND_ROWS = 16, 4
MOST_COMPARISONS = 16
"""For one row. Without a limit, texts from one template that are not quite alike would each meet all the others."""
_SHUFFLES = np.uint64(0xD6E8FEB86659FD93) ** np.arange(1, _BANDS * _BAND_ROWS + 1, dtype=np.uint64)

Views = Callable[[pa.Table], Sequence[Words]]
"""The words of some rows in one, two or four views. The first says how long a row is."""


class NearDuplicate(NamedTuple):
    dropped: int
    kept: int
    similarity: float
    """The least of the views'."""


def near_duplicates(work: Work, rows: Shards, positions: Ints, ties: Ints, views: Views) -> list[NearDuplicate]:
    """Among the rows at these ascending positions, each that is like a longer one that stays, by their indices.

    Of rows of one length, that with the least of `ties` counts as the longer. The stage must have no other
    TRANSIT tables.
    """
    work.map(_signatures, selections(rows, positions), views=views)
    suspects, buckets = _shared_buckets(signatures := work.output("signatures"))
    if not len(suspects):
        return []
    lengths = np.asarray(signatures.read(["length"])[0])[suspects]
    work.map(_shingle_sets, selections(rows, positions[suspects]), views=views)
    found = _keep_longest(np.lexsort([ties[suspects], -lengths]), buckets, _ShingleSets(work.output(TRANSIT)))
    return sorted(NearDuplicate(int(suspects[row]), int(suspects[kept]), alike) for row, kept, alike in found)


def shingles_of(words: Words) -> Words:
    """A text that is shorter than a shingle is one shingle."""
    shingles = words.windows(SHINGLE_WORDS)
    short = np.flatnonzero(shingles.counts == 0)
    hashes = np.insert(shingles.hashes, shingles.offsets[short], words.take(short).wholes())
    return Words(hashes, offsets_of(np.maximum(shingles.counts, 1)))


def bands_of(views: Sequence[Words]) -> Hashes:
    """For each row, a key in each band. Every view has its share of a band, so rows alike in one alone seldom meet."""
    rows_per_view = _BAND_ROWS // len(views)
    parts = [_minima(shingles_of(words), _BANDS * rows_per_view).reshape(-1, _BANDS, rows_per_view) for words in views]
    return np.concatenate(parts, axis=2).astype(np.uint16).view(np.uint64)[:, :, 0]


def _minima(shingles: Words, count: int) -> Hashes:
    """MinHash in one pass: a shingle falls into one of `count` bins, and each bin keeps its least."""
    unset = np.iinfo(np.uint64).max
    minima = np.full((len(shingles), count), unset, np.uint64)
    bins = (shingles.hashes >> np.uint64(65 - count.bit_length())).view(np.int64)
    bins += np.repeat(np.arange(len(shingles)) * count, shingles.counts)
    np.minimum.at(minima.ravel(), bins, shingles.hashes)
    # Short texts leave bins empty. Each of those takes the least of all the shingles, in an order of its own.
    short = np.flatnonzero((minima == unset).any(axis=1))
    few, filled = shingles.take(short), minima[short]
    for number in range(count):
        least = np.minimum.reduceat(few.hashes * _SHUFFLES[number], few.offsets[:-1])
        filled[:, number] = np.where(filled[:, number] == unset, least, filled[:, number])
    minima[short] = filled
    return minima


def _signatures(selection: Selection, views: Views) -> Tables:
    seen = views(selection.read())
    bands = {f"band_{number}": keys for number, keys in enumerate(bands_of(seen).T)}
    return {"signatures": pa.table({"length": seen[0].counts, **bands})}


def _shared_buckets(signatures: Shards) -> tuple[Ints, NDArray[np.int32]]:
    """The rows that agree with another on a band, and the bucket of each in every band, or -1 where it is alone."""
    buckets, count = np.full((len(signatures), _BANDS), -1, np.int32), 0
    # Texts without a word, such as emoji, are alike in nothing that is measured here.
    worded = np.flatnonzero(np.asarray(signatures.read(["length"])[0]))
    for band in range(_BANDS):
        keys = np.asarray(signatures.read([f"band_{band}"])[0])[worded]
        _, which, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        shared = sizes > 1
        buckets[worded, band] = np.where(shared, count + np.cumsum(shared) - 1, -1)[which]
        count += int(shared.sum())
    suspects = np.flatnonzero((buckets >= 0).any(axis=1))
    return suspects, buckets[suspects]


def _shingle_sets(selection: Selection, views: Views) -> Tables:
    columns = {}
    for number, shingles in enumerate(map(shingles_of, views(selection.read()))):
        ordered = (np.sort(shingles.hashes[start:stop]) for start, stop in pairwise(shingles.offsets.tolist()))
        sets = [hashes[run_starts(hashes)] for hashes in ordered]
        columns[f"view_{number}"] = lists_of(pa.array(np.concatenate(sets)), list(map(len, sets)))
    return {TRANSIT: pa.table(columns)}


class _ShingleSets:
    """Each suspect's sorted shingles in every view, read from disk as they are asked for."""

    def __init__(self, shards: Shards) -> None:
        self._starts = shards.starts
        self._batches = [
            [(np.asarray(view.values), np.asarray(view.offsets)) for view in batch.columns]
            for batch in shards.mapped().to_batches()
        ]

    def __getitem__(self, row: int) -> list[Hashes]:
        batch = self._starts.searchsorted(row, side="right") - 1
        row -= self._starts[batch]
        return [hashes[offsets[row] : offsets[row + 1]] for hashes, offsets in self._batches[batch]]


def _keep_longest(order: Ints, buckets: NDArray[np.int32], sets: _ShingleSets) -> Iterator[tuple[int, int, float]]:
    """A row meets only rows that stay, so a thousand copies of one text take a thousand comparisons."""
    sizes = np.bincount(buckets[buckets >= 0]).tolist()
    staying: dict[int, list[int]] = {}
    for row in order.tolist():
        # The smaller a bucket, the more it says to be in it.
        own = sorted((bucket for bucket in buckets[row].tolist() if bucket >= 0), key=sizes.__getitem__)
        shingles = sets[row]
        rivals = dict.fromkeys(chain.from_iterable(staying.get(bucket, ()) for bucket in own))
        for rival in islice(rivals, MOST_COMPARISONS):
            if (similarity := _similarity(shingles, sets[rival])) >= THRESHOLD:
                yield row, rival, similarity
                break
        else:
            for bucket in own:
                if len(members := staying.setdefault(bucket, [])) < MOST_COMPARISONS:
                    members.append(row)


def _similarity(one: list[Hashes], other: list[Hashes]) -> float:
    """The least Jaccard similarity of the views, or the first that is under the threshold."""
    least = 1.0
    for left, right in zip(one, other, strict=True):
        shared = int(np.count_nonzero(right.take(right.searchsorted(left), mode="clip") == left))
        least = min(least, shared / (len(left) + len(right) - shared))
        if least < THRESHOLD:
            break
    return least
