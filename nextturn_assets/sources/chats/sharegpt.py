"""ShareGPT: `conversations` is a list of `from` and `value`."""

import msgspec

from nextturn_assets.sources.chats.chat import Chat, chat_format
from nextturn_assets.sources.formats import Id


class Message(msgspec.Struct):
    role: str = msgspec.field(name="from")
    value: str | None = None


class Conversation(msgspec.Struct):
    conversations: list[Message] | None
    id: Id = None


def convert(record: Conversation) -> Chat:
    return Chat(record.id, [(message.role, message.value) for message in record.conversations or ()])


FORMAT = chat_format("sharegpt", Conversation, convert)
