"""Community Alignment: a row has up to four turns, each a prompt, four candidate responses and a preference."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.tables import Ints, as_array, codes_of, is_blank, lists_of, map_distinct
from nextturn_assets.errors import NextturnError, some
from nextturn_assets.labels import plain_name
from nextturn_assets.sources.chats.chat import FLAGS, METADATA, chats_table, content_id
from nextturn_assets.sources.formats import Format, id_text
from nextturn_assets.sources.records import Records

TURNS = ("first", "second", "third", "fourth")
CANDIDATES = ("response_a", "response_b", "response_c", "response_d")
COLUMNS = (
    "conversation_id",
    "assigned_lang",
    *METADATA.names,
    *(f"{turn}_turn_{name}" for turn in TURNS for name in ("prompt", "preferred_response", *CANDIDATES)),
)


def read(records: Records) -> pa.Table:
    table = records.table(COLUMNS)
    _require_whole_turns(records.name, table.column_names)
    size, nothing = len(table), pa.nulls(len(table), pa.string())
    columns = dict.fromkeys(COLUMNS, nothing) | {name: as_array(table[name]) for name in table.column_names}
    messages, choices = [], []
    for turn in TURNS:
        choices.append(choice := _choices(records.name, table, turn))
        candidates = [columns[f"{turn}_turn_{name}"] for name in CANDIDATES]
        messages += [columns[f"{turn}_turn_prompt"], pc.choose(pa.array(choice, mask=choice < 0), *candidates)]
    in_chain = np.logical_and.accumulate([~is_blank(message) for message in messages]).T
    rows, places = np.nonzero(in_chain)
    turns = lists_of(pa.concat_arrays(messages).take(places * size + rows), in_chain.sum(axis=1))
    answered = in_chain[:, 1::2]
    ids = [
        id_text(id) or content_id(turns[row].as_py()) for row, id in enumerate(columns["conversation_id"].to_pylist())
    ]
    return chats_table(
        conversation_id=ids,
        turns=turns,
        preference_keys=lists_of(pa.array(CANDIDATES).take(np.transpose(choices)[answered]), answered.sum(axis=1)),
        assigned_lang=columns["assigned_lang"],
        **{it.name: map_distinct(_flag if it.name in FLAGS else id_text, columns[it.name], it.type) for it in METADATA},
    )


def _require_whole_turns(file: str, present: list[str]) -> None:
    """Later turns may be absent, but a column lost from among the others would cut conversations short unseen."""
    last = max(number for number, turn in enumerate(TURNS) if any(name.startswith(turn) for name in present))
    answered = any(f"{TURNS[last]}_turn_{name}" in present for name in CANDIDATES)
    needed = [f"{turn}_turn_prompt" for turn in TURNS[: last + 1]]
    needed += [f"{turn}_turn_preferred_response" for turn in TURNS[: last + answered]]
    if missing := [name for name in needed if name not in present]:
        raise NextturnError(f"{file} lacks the column {some(missing)}.")


def _choices(file: str, table: pa.Table, turn: str) -> Ints:
    """The number of each row's preferred candidate, or -1."""
    column = f"{turn}_turn_preferred_response"
    if column not in table.column_names:
        return np.full(len(table), -1)
    codes, labels = codes_of(table[column])
    numbers = []
    for code, label in enumerate(labels.to_pylist()):
        name = plain_name(label)
        if name and name not in CANDIDATES:
            row = table.slice(int(np.argmax(codes == code)), 1).to_pylist()[0]
            place = f" of conversation {row['conversation_id']}" if row.get("conversation_id") else ""
            raise NextturnError(
                f"{file}: unknown preference label {label[:80]!r} in {column}{place}. "
                "Use response_a to response_d, or leave it empty."
            )
        if name and f"{turn}_turn_{name}" not in table.column_names:
            raise NextturnError(f"{file} lacks the column '{turn}_turn_{name}', which a preference names.")
        numbers.append(CANDIDATES.index(name) if name else -1)
    return np.array([*numbers, -1])[codes]


def _flag(label: str) -> bool | None:
    text = id_text(label)
    return None if text is None else text.lower() in ("true", "1", "yes", "y")


FORMAT = Format(
    "community_alignment", ("first_turn_prompt", "first_turn_preferred_response", "second_turn_prompt"), COLUMNS, read
)
