"""What ChatGPT and Claude send to a person who asks for their data. Of a chat's branches, the last one seen is read."""

from collections.abc import Mapping

import msgspec

from nextturn_assets.sources.chats.chat import Chat, Labels, chat_format
from nextturn_assets.sources.chats.spoken import UNSEEN, Part, Spoken, text_of


class Author(msgspec.Struct):
    role: str


class Content(msgspec.Struct):
    content_type: str = "text"
    parts: list[object] | None = None


class Metadata(msgspec.Struct):
    is_visually_hidden_from_conversation: object = None
    attachments: object = None


class ChatGPTMessage(msgspec.Struct):
    author: Author
    content: Content | None = None
    recipient: str | None = None
    channel: str | None = None
    metadata: Metadata | None = None

    def spoken(self) -> Spoken:
        content, metadata = self.content or Content(), self.metadata or Metadata()
        for_the_person = self.recipient in (None, "all") and self.channel in (None, "final")
        is_speech = content.content_type in ("text", "multimodal_text") and self.author.role in ("user", "assistant")
        if metadata.is_visually_hidden_from_conversation or not (for_the_person and is_speech):
            return UNSEEN
        parts = [part for part in content.parts or () if part]
        texts = [part for part in parts if isinstance(part, str)]
        if metadata.attachments or len(texts) < len(parts):
            return self.author.role, None
        # An assistant's empty message holds the place of a tool call.
        return (self.author.role, "\n".join(texts)) if texts or self.author.role == "user" else UNSEEN


class Node(msgspec.Struct):
    id: str | None = None
    parent: str | None = None
    message: ChatGPTMessage | None = None


class ChatGPT(Labels):
    mapping: dict[str, Node]
    current_node: str | None


class ClaudeMessage(msgspec.Struct):
    sender: str
    uuid: str | None = None
    parent_message_uuid: str | None = None
    text: str | None = None
    content: list[Part | str] | None = None
    attachments: object = None
    files: object = None

    def spoken(self) -> Spoken:
        # `text` has a placeholder for each tool call, so it serves only where there are no parts.
        has_files = self.sender != "assistant" and (self.attachments or self.files)
        return self.sender, None if has_files else text_of(self.content or self.text)


class Claude(Labels):
    chat_messages: list[ClaudeMessage]
    uuid: object = None


def _path_to(last: str | None, parents: Mapping[str | None, str | None]) -> list[str | None]:
    path: dict[str | None, None] = {}
    while last in parents:
        if last in path:
            raise ValueError("its messages reply to each other in a circle.")
        path[last], last = None, parents[last]
    return list(reversed(path))


def _chatgpt(record: ChatGPT) -> Chat:
    nodes: dict[str | None, Node] = {node.id or key: node for key, node in record.mapping.items()}
    last = record.current_node if record.current_node in nodes else next(reversed(nodes), None)
    path = _path_to(last, {id: node.parent for id, node in nodes.items()})
    return record.chat([message.spoken() for id in path if (message := nodes[id].message)], id=record.conversation_id)


def _claude(record: Claude) -> Chat:
    messages = record.chat_messages
    if messages and all(message.uuid and message.parent_message_uuid for message in messages[1:]):
        by_id = {message.uuid: message for message in messages if message.uuid}
        path = _path_to(messages[-1].uuid, {id: message.parent_message_uuid for id, message in by_id.items()})
        messages = [by_id[id] for id in path if id] or messages
    return record.chat([message.spoken() for message in messages], id=record.uuid)


FORMATS = (chat_format("chatgpt", ChatGPT, _chatgpt), chat_format("claude", Claude, _claude))
