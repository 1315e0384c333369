"""What every chat format is read into: a chain of alternating human and assistant messages."""

import hashlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from nextturn_assets.errors import NextturnError
from nextturn_assets.labels import plain_name
from nextturn_assets.sources.formats import Format, Id, id_text
from nextturn_assets.sources.records import Record, Records

ANNOTATOR = ("id", "age", "gender", "education_level", "political", "ethnicity", "country")
FLAGS = ("is_pregenerated_first_prompt", "in_balanced_subset", "in_balanced_subset_10")
METADATA = pa.schema(
    [
        *((f"annotator_{name}", pa.string()) for name in ANNOTATOR),
        ("wave", pa.string()),
        *((name, pa.bool_()) for name in FLAGS),
    ]
)
CHATS = pa.schema(
    [
        ("conversation_id", pa.string()),
        ("turns", pa.list_(pa.string())),
        ("preference_keys", pa.list_(pa.string())),
        ("assigned_lang", pa.string()),
        *METADATA,
    ]
)

_HUMAN = {"user", "human", "prompter"}
_ASSISTANT = {"assistant", "gpt", "model", "chatgpt", "bard", "bing", "bot", "ai"}
_UNSEEN = {"system", "developer", "tool", "function", "function_call", "observation", "ipython"}


class Chat(NamedTuple):
    id: Id
    messages: Iterable[tuple[str, str | None]]
    """Each message's role and text. None stands for content that is not text."""
    language: str | None = None
    annotator: Id = None


def chat_format(name: str, record: type[Record], convert: Callable[[Record], Chat]) -> Format[pa.Table]:
    """A format with one conversation in each record."""

    def read(records: Records) -> pa.Table:
        try:
            return table_of(map(convert, records.typed(record)))
        except ValueError as error:
            raise NextturnError(f"{records.name}: {error}") from None

    return Format.of(name, record, read)


def chain(messages: Iterable[tuple[str, str | None]]) -> list[str]:
    """From the first human message up to the first that is blank, is not text, or repeats the role before it."""
    turns: list[str] = []
    for role, text in messages:
        name = plain_name(role)
        if name in _UNSEEN or (name in _ASSISTANT and not turns):
            continue
        if name not in _HUMAN and name not in _ASSISTANT:
            raise ValueError(f"unknown role {role!r}. Use user, assistant, system or tool.")
        if (name in _HUMAN) != (len(turns) % 2 == 0) or not text or text.isspace():
            break
        turns.append(text)
    return turns


def content_id(turns: list[str]) -> str:
    return hashlib.sha256(msgspec.json.encode(turns)).hexdigest()[:16]


def table_of(chats: Iterable[Chat]) -> pa.Table:
    ids, chains, languages, annotators = [], [], [], []
    for chat in chats:
        chains.append(chain(chat.messages))
        ids.append(id_text(chat.id) or content_id(chains[-1]))
        languages.append(chat.language)
        annotators.append(id_text(chat.annotator))
    keys: list[list[str]] = [[]] * len(ids)
    return chats_table(
        conversation_id=ids, turns=chains, preference_keys=keys, assigned_lang=languages, annotator_id=annotators
    )


def chats_table(**columns: Any) -> pa.Table:
    size = len(columns["turns"])
    return pa.table({field.name: columns.get(field.name, pa.nulls(size, field.type)) for field in CHATS}, CHATS)
