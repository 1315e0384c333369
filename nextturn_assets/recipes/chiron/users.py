"""Chooses the users, in the order of their hashes."""

import numpy as np
import pyarrow as pa

from nextturn_assets.engine.cache import Entry
from nextturn_assets.engine.stage import stage
from nextturn_assets.engine.tables import apply_rules, codes_of
from nextturn_assets.engine.work import Work
from nextturn_assets.errors import NextturnError
from nextturn_assets.steps.order import order_by, seeded_hashes


@stage(
    row="a user with enough comments, in hash order",
    unit="comments",
    drops={
        "too_few_comments": "the user has fewer comments that count than min_comments ({value})",
        "beyond_max_users": "the user comes after max_users others in hash order (number {value})",
    },
    private=("author",),
)
def chiron_users(
    work: Work, chiron_comments: Entry, *, seed: int, salt: str, min_comments: int, max_users: int
) -> None:
    comments = chiron_comments.rows.read(["id", "author", "counts"])
    codes, authors = codes_of(comments["author"])
    counts = np.asarray(comments["counts"], dtype=bool)
    sizes = np.bincount(codes[counts], minlength=len(authors))
    qualified = np.flatnonzero(sizes >= min_comments)
    if len(qualified) < 3:
        raise NextturnError(
            f"Too few users: {len(qualified)} have at least {min_comments} comments, and three splits need 3. "
            "Use a larger corpus or lower chiron.min_comments."
        )
    digests = seeded_hashes(f"{seed}:{salt}", authors.take(qualified)).to_pylist()
    hashes = pa.array([digest[:8].hex() for digest in digests])
    order = order_by(hashes)
    ranks = np.zeros(len(authors), np.int64)
    ranks[qualified[order]] = np.arange(1, len(order) + 1)

    few, late = sizes < min_comments, ranks > max_users
    _, users = apply_rules(
        pa.table({"id": authors}), "id", ("too_few_comments", few, sizes), ("beyond_max_users", late, ranks)
    )
    _, rejected = apply_rules(
        comments,
        "id",
        ("too_few_comments", counts & few[codes], sizes[codes]),
        ("beyond_max_users", counts & late[codes], ranks[codes]),
    )
    chosen = qualified[order[:max_users]]
    rows = {"user_id_hash": hashes.take(order[:max_users]), "author": authors.take(chosen), "comments": sizes[chosen]}
    work.save(rows=pa.table(rows), rejected=rejected, rejected_users=users)
    work.record.kept = int(sizes[chosen].sum())
