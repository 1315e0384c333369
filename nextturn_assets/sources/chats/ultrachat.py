"""UltraChat: `data` is a list of texts, the person's first."""

from dataclasses import replace
from itertools import cycle

from nextturn_assets.sources.chats.chat import Chat, Labels, chat_format
from nextturn_assets.sources.values import as_type, unpacked


class Dialogue(Labels):
    data: list[str] | str


def convert(record: Dialogue) -> Chat:
    texts = as_type(unpacked(record.data), list[str]) if isinstance(record.data, str) else record.data
    return record.chat(zip(cycle(("user", "assistant")), texts))


# Many records have an `id` and a `data`, so any other format goes first.
FORMAT = replace(chat_format("ultrachat", Dialogue, convert, ("id", "data")), rank=-2)
