"""Finds the passages that share a long run of words with an answer, or that are one, by hashing words in bulk."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextturn_assets.engine.tables import Ints, offsets_of, run_starts

RUN_WORDS = 13
EXACT_WORDS = 5
"""Shorter texts, such as "Thank you so much", are repeated by chance."""
Hashes = NDArray[np.uint64]
_BASE, _MIX = 0x9E3779B97F4A7C15, np.uint64(0xD6E8FEB86659FD93)
_FOLD = bytes(ord(chr(byte).lower()) if chr(byte).isalnum() else 0 for byte in range(128)) + bytes(range(128, 256))
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


@dataclass(frozen=True)
class Prints:
    """Hashes of word sequences, each with the number of its text."""

    runs: Hashes
    run_texts: Ints
    wholes: Hashes
    whole_texts: Ints

    def within(self, owners: Ints) -> "Prints":
        """Prints that match only those of texts with the same owner."""
        salt = owners.astype(np.uint64) * _MIX
        return Prints(
            self.runs + salt[self.run_texts], self.run_texts, self.wholes + salt[self.whole_texts], self.whole_texts
        )


def prints_of(texts: Sequence[str], *, by_line: bool) -> Prints:
    """Case and punctuation are ignored. With `by_line`, each line also counts as a whole, as a quotation would."""
    encoded = [(text if text.isascii() else text.lower()).encode() for text in texts]
    joined = b" " + b" ".join(encoded) + bytes(9)
    starts, hashes = _words(joined)
    bounds = np.searchsorted(starts, offsets_of([len(text) + 1 for text in encoded]))
    powers, inverses = _powers(1 << len(hashes).bit_length())
    sums = np.zeros(len(hashes) + 1, np.uint64)
    np.cumsum(hashes * powers[: len(hashes)], out=sums[1:])

    owner = np.repeat(np.arange(len(texts)), np.diff(bounds))
    count = max(0, len(hashes) - RUN_WORDS + 1)
    inside = owner[:count] == owner[RUN_WORDS - 1 :]
    runs = ((sums[RUN_WORDS:] - sums[:count]) * inverses[:count])[inside]
    firsts, lasts = bounds[:-1], bounds[1:]
    if by_line:
        cuts = np.union1d(bounds, np.searchsorted(starts, np.flatnonzero(np.frombuffer(joined, np.uint8) == 10)))
        firsts, lasts = np.concatenate([firsts, cuts[:-1]]), np.concatenate([lasts, cuts[1:]])
    long = lasts - firsts >= EXACT_WORDS
    firsts, lasts = firsts[long], lasts[long]
    return Prints(runs, owner[:count][inside], (sums[lasts] - sums[firsts]) * inverses[firsts], owner[firsts])


def join_prints(parts: Sequence[Prints], firsts: Sequence[int]) -> Prints:
    """`firsts` holds the number of each part's first text."""
    pairs = list(zip(parts, firsts, strict=True))
    return Prints(
        np.concatenate([part.runs for part in parts]),
        np.concatenate([part.run_texts + first for part, first in pairs]),
        np.concatenate([part.wholes for part in parts]),
        np.concatenate([part.whole_texts + first for part, first in pairs]),
    )


def _words(joined: bytes) -> tuple[Ints, Hashes]:
    """Where each word starts, and a hash of its length and its first and last eight bytes."""
    data = np.frombuffer(bytearray(joined.translate(_FOLD)), np.uint8)
    leads = np.flatnonzero(data >= 0xC2)
    lead, second = data[leads], data[leads + 1]
    # Latin-1 signs, general punctuation and CJK punctuation separate words; a CJK character is a word of its own.
    for width, signs in ((2, lead == 0xC2), (3, ((lead == 0xE2) | (lead == 0xE3)) & (second == 0x80))):
        data[leads[signs, None] + np.arange(width)] = 0
    letter = data != 0
    edges = np.flatnonzero(letter[1:] != letter[:-1]) + 1
    starts, ends = edges[::2], edges[1::2]
    if len(cjk := leads[(data[leads] >= 0xE3) & (lead <= 0xED)]):
        inner = np.union1d(cjk[letter[cjk - 1]], cjk[letter[cjk + 3]] + 3)
        starts, ends = np.union1d(starts, inner), np.union1d(ends, inner)
    eights: Any = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    lengths = ends - starts
    hashes: Any = eights[starts] & _LOW_BYTES[np.minimum(lengths, 8)]
    long = np.flatnonzero(lengths > 8)
    hashes[long] += (eights[ends[long] - 8] + lengths[long].astype(np.uint64)) * _MIX
    hashes *= _MIX
    hashes ^= hashes >> np.uint64(32)
    return starts, hashes


@cache
def _powers(count: int) -> Hashes:
    """Those of the base, and of its inverse."""
    bases = np.array([[_BASE], [pow(_BASE, -1, 1 << 64)]], np.uint64)
    return np.cumprod(np.repeat(bases, count, axis=1), axis=1, dtype=np.uint64)


class Lookup:
    """The answers' hashes, each with the first passage that was seen to have it."""

    def __init__(self, hashes: Hashes, answers: Ints) -> None:
        order = np.argsort(hashes)
        self._answers, first = answers[order], run_starts(hashes[order])
        self._keys, self._key_of = hashes[order][first], np.cumsum(first) - 1
        self._passages = np.full(len(self._keys), -1)
        # Most hashes match nothing, which one look at this table shows.
        self._shift = np.uint64(61 - len(self._keys).bit_length())
        self._maybe = np.zeros(1 << (64 - int(self._shift)), dtype=bool)
        self._maybe[self._keys >> self._shift] = True

    def matches(self, hashes: Hashes, passages: Ints) -> tuple[Ints, Ints]:
        likely = np.flatnonzero(self._maybe.take((hashes >> self._shift).view(np.int64)))
        likely = likely[np.argsort(hashes[likely])]
        keys = np.minimum(np.searchsorted(self._keys, hashes[likely]), len(self._keys) - 1)
        same = self._keys[keys] == hashes[likely]
        keys, passages = keys[same], passages[likely[same]]
        firsts = np.flatnonzero(run_starts(keys))
        return keys[firsts], np.minimum.reduceat(passages, firsts)

    def note(self, keys: Ints, passages: Ints) -> None:
        new = self._passages[keys] < 0
        self._passages[keys[new]] = passages[new]

    def pairs(self) -> dict[tuple[int, int], int]:
        """How many hashes each answer shares with each passage."""
        passages = self._passages[self._key_of]
        pairs, counts = np.unique((self._answers << 32 | passages)[passages >= 0], return_counts=True)
        return dict(
            zip(zip((pairs >> 32).tolist(), (pairs & 0xFFFFFFFF).tolist(), strict=True), counts.tolist(), strict=True)
        )
