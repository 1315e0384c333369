"""PRISM: each turn lists the person's message and several candidates, of which `if_chosen` marks the preferred."""

import msgspec

from nextturn_assets.sources.chats.chat import Chat, chat_format
from nextturn_assets.sources.formats import Id


class Message(msgspec.Struct):
    turn: int
    role: str
    content: str | None = None
    if_chosen: bool | None = None

    @property
    def human(self) -> bool:
        return self.role.strip().lower() == "user"


class Conversation(msgspec.Struct):
    conversation_history: list[Message]
    conversation_id: Id = None
    user_id: Id = None


def convert(record: Conversation) -> Chat:
    # Identical candidates are both marked as chosen, so keep one message for each turn and role.
    kept = {
        (message.turn, not message.human): (message.role, "" if message.content == "EMPTY STRING" else message.content)
        for message in reversed(record.conversation_history)
        if message.human or message.if_chosen
    }
    return Chat(record.conversation_id, [kept[key] for key in sorted(kept)], annotator=record.user_id)


FORMAT = chat_format("prism", Conversation, convert)
