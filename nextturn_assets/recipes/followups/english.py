"""Keeps the conversations that langid finds to be in the language, and ends each at its target."""

import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.cache import Entry
from nextturn_assets.engine.stage import stage
from nextturn_assets.engine.tables import (
    Shards,
    apply_rules,
    as_integers,
    first_items,
    list_lengths,
    lists_of,
    tally,
    with_columns,
)
from nextturn_assets.engine.work import Tables, Work
from nextturn_assets.recipes.followups.conversations import require_rows
from nextturn_assets.steps.language import detect_languages
from nextturn_assets.steps.scrub import scrub as scrub_texts

SHARD_BYTES = 6 << 20


@stage(
    row="a conversation that langid finds to be in the language, ended at its target",
    unit="conversations",
    drops={"other_language_detected": "langid detects another language ({value})"},
    private=("annotator_id",),
    libraries=("langid",),
)
def english_rows(work: Work, conversations: Entry, *, language: str, scrub: bool) -> None:
    work.map(_judge, conversations.rows.groups(SHARD_BYTES), language=language, scrub=scrub)
    if scrub:
        work.record.notes["scrubbed"] = tally(work.output("scrubbed").read()["kind"])
    require_rows(work)


def _judge(shards: Shards, language: str, scrub: bool) -> Tables:
    rows = shards.read()
    detected = pa.array(detect_languages(pc.binary_join(rows["turns"], "\n")), pa.string())
    kept, rejected = apply_rules(
        rows, "conversation_id", ("other_language_detected", pc.not_equal(detected, language), detected)
    )
    turn = as_integers(rows["target_turn"])
    # The answer to the target has served for language detection, and goes no further.
    rows = with_columns(
        rows,
        turns=first_items(rows["turns"], 2 * turn - 1),
        preference_keys=first_items(rows["preference_keys"], turn - 1),
        detected_lang=detected,
    ).filter(kept)
    if not scrub:
        return {"rows": rows, "rejected": rejected}
    texts, places = scrub_texts(pc.list_flatten(rows["turns"]))
    turns = lists_of(texts, list_lengths(rows["turns"]))
    return {"rows": with_columns(rows, turns=turns), "rejected": rejected, "scrubbed": places}
