"""Reads the source, and keeps the conversations that are labelled with the language and have a follow-up."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.cache import Entry
from nextturn_assets.engine.stage import stage
from nextturn_assets.engine.tables import (
    Ints,
    Mask,
    apply_rules,
    as_array,
    is_blank,
    list_lengths,
    lists_of,
    ranks_within,
)
from nextturn_assets.engine.work import Tables, Work
from nextturn_assets.errors import NextturnError
from nextturn_assets.sources.chats.chat import METADATA
from nextturn_assets.sources.chats.reading import DROPS, PLUGINS, read_chats
from nextturn_assets.sources.fields import ChatReading


@stage(
    row="a conversation that has a follow-up and no other language's label",
    unit="conversations",
    drops={
        "other_language_label": "it is labelled with another language ({value})",
        "no_followup": "the person wrote no follow-up (its chain has {value} messages, and that takes 3)",
        **DROPS,
    },
    private=("annotator_id",),
    libraries=("pyarrow", "msgspec", "babel", "python-dateutil"),
    plugins=(PLUGINS,),
)
def conversations(work: Work, raw_source: Entry, *, reading: ChatReading, language: str) -> None:
    read_chats(work, raw_source, reading, _select, language=language)
    require_rows(work)


def require_rows(work: Work) -> None:
    if not work.output():
        dropped = ", ".join(f"{count:,} for {reason}" for reason, count in work.record.rejected.items())
        cause = f"the last were dropped, {dropped}" if dropped else "it holds no records"
        raise NextturnError(f"The source has no eligible row: {cause}. Check the source, `language` and the caps.")


def chains(messages: pa.Array) -> tuple[pa.Array, Ints, Ints]:
    """All the texts, the positions among them of each conversation's chain, and each chain's length.

    A chain runs from the first human message up to the first that is blank, is not text, or repeats the role before it.
    """
    roles, texts = pc.list_flatten(messages := as_array(messages)).flatten()
    owners = np.repeat(np.arange(len(messages)), list_lengths(messages))
    human, spoken = np.asarray(pc.equal(roles, "user")), np.asarray(pc.not_equal(roles, "other"))

    def so_far(marks: Mask, owners: Ints) -> Mask:
        """Whether a conversation has had a marked message up to each of its messages."""
        return np.equal(np.maximum.accumulate(np.where(marks, owners, -1)), owners)

    places = np.flatnonzero(spoken & so_far(human, owners))
    in_turn = human[places] == (ranks_within(np.bincount(owners[places], minlength=1)) % 2 == 0)
    places = places[~so_far(~in_turn | is_blank(texts)[places], owners[places])]
    return texts, places, np.bincount(owners[places], minlength=len(messages))


def _select(chats: pa.Table, language: str) -> Tables:
    texts, places, lengths = chains(chats["messages"])
    kept, rejected = apply_rules(
        chats,
        "conversation_id",
        ("other_language_label", pc.not_equal(chats["language"], language).fill_null(False), chats["language"]),
        ("no_followup", lengths < 3, lengths),
    )
    labels = chats.select(["conversation_id", "preference_keys", "language", *METADATA.names]).filter(kept)
    rows = labels.rename_columns({"language": "assigned_lang"}).add_column(
        1, "turns", lists_of(texts.take(places[np.repeat(kept, lengths)]), lengths[kept])
    )
    return {"rows": rows.append_column("target_turn", pa.array((lengths[kept] + 1) // 2)), "rejected": rejected}
