"""A list of messages as chat APIs write it, reduced to who said what."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec import UNSET, UnsetType

from nextturn_assets.sources.values import as_text, as_type, unpacked

Spoken = tuple[str, str | None]
"""A role, and a text or None where a part of the message is not text."""
UNSEEN: Spoken = ("tool", None)
_CALLS = {"tool_use", "tool_result", "tool_call"}
_ITEMS = {"reasoning", "function_call", "function_call_output", "web_search_call"}  # the Responses API gives no role
_HIDDEN = ("thinking", "reasoning", "token_budget", "tool_use", "tool_result", "mcp_tool_listing")


class Part(msgspec.Struct, gc=False):
    type: str = "text"
    text: str | None = None
    citations: object = None


Content = str | int | float | list[Part | str] | None


class Message(msgspec.Struct, gc=False):
    """With OpenAI's names, or ShareGPT's."""

    role: str | None = None
    content: Content | UnsetType = UNSET
    sender: str | None = msgspec.field(default=None, name="from")
    value: Content | UnsetType = UNSET
    tool_calls: object = None
    function_call: object = None
    type: str | None = None


Listed = list[Message] | str | None
"""A CSV cell holds the list as text."""


def spoken(listed: Listed) -> Iterator[Spoken]:
    """Tool calls and their results are passed over: the person answered the message that followed them."""
    messages = messages_in(listed) if isinstance(listed, str) else listed or []
    if messages and all(it.content is UNSET and it.value is UNSET and not it.tool_calls for it in messages):
        raise ValueError("no message has a `content` or `value`.")
    for message in messages:
        role = message.role or message.sender
        content = message.value if message.content is UNSET or message.content is None else message.content
        calls = isinstance(content, list) and any(isinstance(it, Part) and it.type in _CALLS for it in content)
        if calls or message.tool_calls or message.function_call or (role is None and message.type in _ITEMS):
            yield UNSEEN
        elif role is None:
            raise ValueError("a message has no `role` or `from`.")
        else:
            yield role, text_of(None if content is UNSET else content)


def messages_in(cell: object) -> list[Message]:
    if isinstance(listed := unpacked(cell), str):
        raise ValueError("it has plain text in place of a list of messages.")
    return as_type(listed or [], list[Message])


def text_of(content: Content) -> str | None:
    if isinstance(content, list):
        return _joined([Part(text=part) if isinstance(part, str) else part for part in content])
    return "" if content is None else str(content)


def text_in(value: object) -> str | None:
    """Of a field that `fields` names as content."""
    return text_of(as_type(value, list[Part | str])) if isinstance(value, list) else as_text(value) or ""


def reply_in(value: object) -> list[Spoken]:
    """An assistant's message that a record keeps beside its list, as a message or as its content."""
    if isinstance(value, dict):
        return list(spoken([as_type({"role": "assistant"} | value, Message)]))
    return [] if (text := text_in(value)) == "" else [("assistant", text)]


def _joined(parts: Sequence[Part]) -> str | None:
    """Text that was split at a citation goes on with nothing between. Other parts start a line."""
    texts: list[str] = []
    before: Part | None = None
    for part in parts:
        if part.type.endswith(_HIDDEN):
            before = None
        elif part.text is None:
            return None
        elif part.text:
            texts += ["" if not texts or (before and (before.citations or part.citations)) else "\n", part.text]
            before = part
    return "".join(texts)
