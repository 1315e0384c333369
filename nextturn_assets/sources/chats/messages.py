"""Lists of role and content: OpenAI's `messages`, and the `conversation` of WildChat and LMSYS."""

from collections.abc import Iterator
from typing import Any

import msgspec

from nextturn_assets.sources.chats.chat import Chat, chat_format
from nextturn_assets.sources.formats import Id

_TOOL_PARTS = {"tool_use", "tool_result", "tool_call"}
_HIDDEN_PARTS = {"thinking", "reasoning", "redacted_thinking"}


class Part(msgspec.Struct):
    type: str = "text"
    text: str | None = None


class Message(msgspec.Struct):
    role: str
    content: str | list[Part] | None = None
    tool_calls: Any = None
    function_call: Any = None


class Labelled(msgspec.Struct, kw_only=True):
    id: Id = None
    conversation_id: Id = None
    conversation_hash: Id = None
    language: str | None = None

    def chat(self, messages: list[Message] | None) -> Chat:
        id = next((id for id in (self.id, self.conversation_id, self.conversation_hash) if id not in (None, "")), None)
        return Chat(id, _spoken(messages or []), self.language)


class OpenAI(Labelled):
    messages: list[Message] | None


class WildChat(Labelled):
    conversation: list[Message] | None


def _spoken(messages: list[Message]) -> Iterator[tuple[str, str | None]]:
    """Tool calls and their results are passed over: the person answered the message that followed them."""
    for message in messages:
        if message.tool_calls or message.function_call:
            continue
        if not isinstance(message.content, list):
            yield message.role, message.content
        elif not any(part.type in _TOOL_PARTS for part in message.content):
            texts = [part.text for part in message.content if part.type not in _HIDDEN_PARTS]
            yield message.role, None if None in texts else "\n".join(filter(None, texts))


OPENAI = chat_format("openai", OpenAI, lambda record: record.chat(record.messages))
WILDCHAT = chat_format("wildchat", WildChat, lambda record: record.chat(record.conversation))
