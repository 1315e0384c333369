"""Reads the source. Raw user ids end here."""

import re
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from nextturn_assets.engine.cache import Entry
from nextturn_assets.engine.stage import stage
from nextturn_assets.engine.tables import Column, as_array, list_lengths, offsets_of, text_bytes
from nextturn_assets.engine.work import Tables, Work
from nextturn_assets.sources.chats.reading import DROPS, PLUGINS, read_chats
from nextturn_assets.sources.fields import ChatReading
from nextturn_assets.steps.order import seeded_hashes
from nextturn_assets.steps.scrub import find_personal_data
from nextturn_assets.steps.words import Hashes

HASH_LENGTH = 16


@stage(
    row="a record of the source: a chat, or a piece of one",
    unit="records",
    drops=DROPS,
    private=("messages", "profile"),
    libraries=("pyarrow", "msgspec", "babel"),
    plugins=(PLUGINS,),
)
def turns_records(work: Work, turns_source: Entry, *, reading: ChatReading, seed: int, salt: str) -> None:
    read_chats(work, turns_source, reading, _records, label=f"{seed}:{salt}")


def short_hashes(label: str, keys: Column) -> pa.Array:
    """The start of the hex SHA-256 of `label:key`. A null stays null."""
    encoded = as_array(keys).dictionary_encode()
    digests = seeded_hashes(label, encoded.dictionary).to_pylist()
    return pa.array([digest.hex()[:HASH_LENGTH] for digest in digests], pa.string()).take(encoded.indices)


def _records(chats: pa.Table, label: str) -> Tables:
    users, hashes = chats["user_id"], short_hashes(label, chats["user_id"])
    rows = {
        "conversation_id": _without_personal_data(_without_user(chats["conversation_id"], users, hashes), label),
        "user_id_hash": hashes,
        "profile": _without_user(chats["profile"], users, hashes),
        "language": chats["language"],
        "root": chats["root"],
        "messages": chats["messages"],
    }
    described = pc.binary_join_element_wise(
        hashes, chats["profile"], chats["language"], chats["root"], "\n", null_handling="replace"
    )
    return {"rows": pa.table(rows), "outlines": _outlines(chats["messages"], described)}


def _without_user(texts: Column, users: Column, hashes: Column) -> Column:
    """Logs often name a conversation after its user. A short number is more likely to be in both by chance."""
    if users.null_count == len(users) or texts.null_count == len(texts):
        return texts

    def replaced(text: str | None, user: str | None, hash: str) -> str | None:
        if not text or not user or user not in text or (user.isdigit() and len(user) < 4):
            return text
        return re.sub(rf"(?<![^\W_]){re.escape(user)}(?![^\W_])", hash, text)

    return pa.array(map(replaced, texts.to_pylist(), users.to_pylist(), hashes.to_pylist()), pa.string())


def _without_personal_data(ids: Column, label: str) -> Column:
    personal = np.zeros(len(ids), dtype=bool)
    for rows in find_personal_data(ids).values():
        personal[rows] = True
    return pc.replace_with_mask(as_array(ids), personal, short_hashes(label, ids.filter(personal)))


def _outlines(messages: Column, described: Column) -> pa.Table:
    """Enough of each record to join pieces and tell records of one id apart, without holding any text."""
    flat, counts = pc.list_flatten(messages), list_lengths(messages)
    roles, contents = (pc.struct_field(flat, name).fill_null("\0") for name in ("role", "content"))
    hashes = _hashes(contents) + pc.equal(roles, "user").cast(pa.uint64()).to_numpy()
    bounds = offsets_of(counts)
    digests = [
        xxh3_64_intdigest(hashes[start:stop].tobytes(), seed)
        for (start, stop), seed in zip(pairwise(bounds.tolist()), _hashes(described).tolist(), strict=True)
    ]
    padded = np.append(hashes, np.uint64(0))
    outlines = {
        "count": counts,
        "bytes": np.diff(text_bytes(contents)[1][bounds]),
        "first": padded[bounds[:-1]],
        "last": padded[bounds[1:] - 1],
        "digest": np.array(digests, np.uint64),
    }
    return pa.table(outlines)


def _hashes(texts: Column) -> Hashes:
    data, bounds = text_bytes(texts)
    view = data.data
    return np.array([xxh3_64_intdigest(view[start:stop]) for start, stop in pairwise(bounds.tolist())], np.uint64)
