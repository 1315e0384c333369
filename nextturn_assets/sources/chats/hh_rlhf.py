"""hh-rlhf: `chosen` is a whole transcript in one string."""

import re

import msgspec

from nextturn_assets.sources.chats.chat import Chat, chat_format

_SPEAKER = re.compile(r"(?:\A\s*|\n\n)(Human|Assistant): ?")


class Pair(msgspec.Struct):
    chosen: str | None


def convert(record: Pair) -> Chat:
    parts = _SPEAKER.split(record.chosen or "")
    return Chat(None, zip(parts[1::2], parts[2::2], strict=True))


FORMAT = chat_format("hh_rlhf", Pair, convert)
