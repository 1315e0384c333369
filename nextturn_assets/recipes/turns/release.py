"""The turns release: its three splits and its card."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.cache import Chart, Entry
from nextturn_assets.engine.stage import stage
from nextturn_assets.engine.tables import as_integers, list_lengths, tally
from nextturn_assets.engine.work import Work
from nextturn_assets.recipes.turns.facts import EVALUATED, gather_facts
from nextturn_assets.recipes.turns.promises import PROMISES
from nextturn_assets.recipes.turns.rows import SCHEMA
from nextturn_assets.recipes.turns.settings import Turns
from nextturn_assets.recipes.turns.task_turns import CONTEXT_ONLY
from nextturn_assets.release import card
from nextturn_assets.release.assembly import Contents, assemble, origin_of
from nextturn_assets.steps.scrub import KINDS

INTRODUCTION = (
    "Each row is one conversation between a person and an assistant. A task is to predict one of the person's "
    "messages from those before it: `task_turns` lists them, counting human messages from 1. `ended` says whether the "
    "person stopped after the last answer. Rows with one `group_id` are one person's, or parts of one conversation "
    "where the source names nobody, and are in one split."
)
CHANGES = (
    "Pieces of chats were joined, system and tool messages were left out, and conversations were filtered by language "
    "and deduplicated."
)
SCRUBBED = (
    "E-mail addresses, telephone numbers, public IP addresses, card numbers and credentials were replaced by markers "
    "such as `[email]`, where their shape gave them away. Names and addresses in prose remain, so the text is not "
    "anonymous."
)
UNSCRUBBED = "Nothing was scrubbed, so the text holds whatever personal data and credentials the source does."
DEEPEST_TURN = 10


@stage(
    row="a conversation of a split. The release folder also has the card and the manifest",
    kind="release",
    libraries=("pyarrow", "nextturn"),
    promises=(*PROMISES, card.licence_notice),
)
def turns_release(
    work: Work, turns_source: Entry, turns_train: Entry, turns_validation: Entry, turns_test: Entry, *, settings: Turns
) -> None:
    splits = {"train": turns_train.rows, "validation": turns_validation.rows, "test": turns_test.rows}
    files = {split: shards.paths for split, shards in splits.items()}
    facts = gather_facts(work, files, {"scrub": settings.scrub, "language": settings.language})
    rows = {split: facts.rows.filter(pc.field("split") == split) for split in splits}
    tasks = {split: int(list_lengths(own["task_turns"]).sum()) for split, own in rows.items()}
    scrubbed = _scrubbed_places(work.inputs["turns_scrubbed"], facts.rows) if settings.scrub else {}
    work.record.columns = {field.name: str(field.type) for field in SCHEMA}
    terms = card.unknown_terms(origin_of(turns_source).name)
    contents = Contents(
        dataset="turns",
        settings=settings,
        source=turns_source,
        splits=splits,
        introduction=INTRODUCTION,
        notice=f"{terms} {CHANGES} {SCRUBBED if settings.scrub else UNSCRUBBED}",
        promises=PROMISES,
        facts=lambda _: facts,
        totals={
            **{f"{split}_tasks": count for split, count in tasks.items()},
            "context_only_replies": len(work.inputs["turns_tasks"].tables(CONTEXT_ONLY)),
            **{f"scrubbed_{kind}": count for kind, count in scrubbed.items()},
        },
        remarks=[
            remark for split in EVALUATED for remark in _size_remarks(split, rows[split], tasks[split], facts.rows)
        ],
        charts=[_turn_chart(facts.rows), *([_scrub_chart(scrubbed)] if any(scrubbed.values()) else [])],
    )
    assemble(work, contents)


def _scrubbed_places(scrubbed: Entry, released: pa.Table) -> dict[str, int]:
    places = scrubbed.tables("places").read()
    kinds = places["kind"].filter(pc.is_in(places["conversation_id"], released["conversation_id"]))
    return dict.fromkeys(KINDS, 0) | tally(kinds)


def _size_remarks(split: str, rows: pa.Table, tasks: int, everyone: pa.Table) -> list[str]:
    people = pc.count_distinct(rows["group_id"].filter(list_lengths(rows["task_turns"]) > 0)).as_py()
    asked = everyone.filter(list_lengths(everyone["task_turns"]) > 0)
    needed = max(
        card.FEWEST_TASKS / max(1, list_lengths(asked["task_turns"]).sum()),
        card.FEWEST_PEOPLE / max(1, pc.count_distinct(asked["group_id"]).as_py()),
    )
    # A fifth more than the mean, since the hashes fall as they fall.
    ratio = math.ceil(needed * 120) / 100
    if ratio <= 0.4:
        remedy = f"Raise `{split}_ratio`: about {ratio} should do."
    else:
        remedy = f"A higher `{split}_ratio` helps, but it takes more chats."
        if len(asked) > pc.count_distinct(asked["group_id"]).as_py() and asked["user_id_hash"].null_count == 0:
            remedy += ' With few people, `user = ""` in [turns.fields] splits by conversation.'
    return card.too_small(split, tasks, people, remedy)


def _turn_chart(rows: pa.Table) -> Chart:
    turns = np.minimum(as_integers(pc.list_flatten(rows["task_turns"])), DEEPEST_TURN)
    counts = tally(pa.array(turns))
    labelled = {f"turn {turn}{' or later' * (turn == DEEPEST_TURN)}": count for turn, count in counts.items()}
    return Chart("turn_depth", "Tasks by turn", {"tasks": labelled})


def _scrub_chart(counts: dict[str, int]) -> Chart:
    return Chart("scrubbed", "Places scrubbed", {"places": {KINDS[kind]: count for kind, count in counts.items()}})
