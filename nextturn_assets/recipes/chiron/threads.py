"""Links utterances to their parents and threads by number."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.tables import Ints, Shards, as_integers, best_of_each, codes_of, ledger, with_columns

NARROW = ("id", "parent", "thread", "author", "time", "subreddit", "text_gone", "text_hash")


def link(utterances: Shards, titled: Any) -> tuple[pa.Table, pa.Array, pa.Table]:
    """One row for each id, the id behind each number, and the ledger of repeated ids.

    `parent` and `thread` are row numbers. A number past the last row stands for an id that the source lacks,
    and a parent of -1 for none. `titled` lists ids that are known to be posts.
    """
    rows = utterances.read(NARROW)
    codes, _ = codes_of(rows["id"])
    by_id = np.argsort(codes, kind="stable")
    standing = np.sort(by_id[best_of_each(utterances, by_id, codes[by_id], _Longest)])
    repeated = ledger(rows["id"].take(np.setdiff1d(by_id, standing, assume_unique=True)), "repeated_id")
    rows = with_columns(rows.take(standing) if repeated else rows, position=standing)

    numbers, names = codes_of(pa.chunked_array([*rows["id"].chunks, *rows["parent"].chunks, *rows["thread"].chunks]))
    _, parents, threads = numbers.reshape(3, -1)
    if (threads < 0).any():
        posts = np.array(pc.or_(pc.starts_with(names, "t3_"), pc.is_in(names, titled)))
        posts[threads[threads >= 0]] = True
        threads = _derive_threads(parents, threads, posts)
    return with_columns(rows, parent=parents, thread=threads), names, repeated


class _Longest:
    """Sorts first the longest text, and settles ties by content so that row order plays no part."""

    def __init__(self, row: dict[str, Any]) -> None:
        self.key = (len(row["text"]), row["text"], row["author"], repr(row))

    def __lt__(self, other: "_Longest") -> bool:
        return self.key > other.key


def _derive_threads(parents: Ints, stated: Ints, posts: Any) -> Ints:
    """Follow each reply chain up to a stated thread or to its top, doubling the stride so that depth costs little."""
    size, unknown = len(parents), len(posts)
    own = np.arange(size)
    # A missing parent that is no known post, like a cycle, gets a thread number that matches no id.
    at_top = np.where(parents < 0, own, np.where(posts[parents], parents, unknown + parents))
    ends = (stated >= 0) | (parents < 0) | (parents >= size)
    step, least = np.where(ends, own, parents), own
    for _ in range(size.bit_length()):
        if ends[step].all():
            break
        step, least = step[step], np.minimum(least, least[step])
    return np.where(ends[step], np.where(stated >= 0, stated, at_top)[step], unknown + least[step])


def title_rows(threads: Ints, names: pa.Array, titled: Any) -> Ints:
    """For each thread number, its row among `titled`, or -1."""
    return np.append(as_integers(pc.index_in(names, titled)), -1)[np.minimum(threads, len(names))]
