"""Finds the shortest prefix of source_examples that reaches the token budget."""

import numpy as np

from nextturn_assets.engine.cache import Entry
from nextturn_assets.engine.stage import stage
from nextturn_assets.engine.tables import as_integers
from nextturn_assets.engine.work import Work


@stage(row="a source example within the validation token budget")
def validation_prefix(work: Work, source_examples: Entry, *, validation_tokens: int) -> None:
    pool = source_examples.rows.read(["conversation_id", "group_id", "text_tokens"])
    totals = np.cumsum(as_integers(pool["text_tokens"]))
    size = min(len(pool), int(np.searchsorted(totals, validation_tokens)) + 1)
    work.save(rows=pool.take(np.arange(size)))
    tokens = int(totals[size - 1])
    work.record.notes |= {"source_tokens": tokens, "shortfall_tokens": max(0, validation_tokens - tokens)}
