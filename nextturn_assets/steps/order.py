"""Seeded order: by the SHA-256 of a label and a key, so that it depends on nothing else."""

from hashlib import sha256
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.tables import Ints, as_integers

_BATCH = 1 << 16


def seeded_hashes(label: str, keys: Any) -> pa.Array:
    """Raw digests of `label:key`, which sort as their hex forms do."""
    prefix, digests = f"{label}:".encode(), bytearray()
    for start in range(0, len(keys), _BATCH):
        batch = keys.slice(start, _BATCH).cast(pa.binary()).to_pylist()
        digests += b"".join([sha256(prefix + key).digest() for key in batch])
    return pa.FixedSizeBinaryArray.from_buffers(pa.binary(32), len(keys), [None, pa.py_buffer(digests)])


def seeded_order(label: str, keys: Any) -> Ints:
    return as_integers(pc.sort_indices(seeded_hashes(label, keys)))


def order_by(*columns: Any) -> Ints:
    table = pa.table({str(number): column for number, column in enumerate(columns)})
    return as_integers(pc.sort_indices(table, [(name, "ascending") for name in table.column_names]))
