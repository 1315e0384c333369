"""OpenAssistant: trees of messages, flat or nested. A tree's messages may lie anywhere in the source."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec
import numpy as np
import pyarrow as pa

from nextturn_assets.engine.tables import Shards, best_of_each, codes_of, ledger
from nextturn_assets.errors import NextturnError
from nextturn_assets.labels import plain_name
from nextturn_assets.sources.chats.chat import Chat, content_id, table_of
from nextturn_assets.sources.formats import Format, Id, id_text
from nextturn_assets.sources.records import Records

MESSAGES = pa.schema(
    [
        *((name, pa.string()) for name in ("message_id", "parent_id", "role", "text", "lang", "user_id")),
        ("rank", pa.float64()),
        ("deleted", pa.bool_()),
    ]
)


class Node(msgspec.Struct, kw_only=True):
    role: str
    text: str | None
    message_id: Id = None
    parent_id: Id = None
    lang: str | None = None
    user_id: Id = None
    rank: float | str | None = None
    deleted: bool | str | None = None
    replies: "list[Node] | None" = None


class Tree(msgspec.Struct):
    prompt: Node


def _flatten(file: str, roots: list[tuple[Node, str | None]]) -> pa.Table:
    rows = []
    while roots:
        node, parent = roots.pop()
        id = id_text(node.message_id) or content_id([parent or "", node.text or ""])
        role = plain_name(node.role)
        try:
            rank = None if node.rank is None or node.rank == "" else float(node.rank)
        except ValueError:
            raise NextturnError(f"{file}: the rank of message {id} is not a number.") from None
        if role not in ("prompter", "assistant"):
            raise NextturnError(f"{file}: unknown role {node.role!r} in message {id}. Use prompter or assistant.")
        deleted = str(node.deleted).lower() in ("true", "1")
        values = (id, parent, role, node.text, node.lang, id_text(node.user_id), rank, deleted)
        rows.append(dict(zip(MESSAGES.names, values, strict=True)))
        roots += [(reply, id) for reply in node.replies or ()]
    return pa.Table.from_pylist(rows, MESSAGES)


def _read_flat(records: Records) -> pa.Table:
    return _flatten(records.name, [(message, id_text(message.parent_id)) for message in records.typed(Node)])


def _read_nested(records: Records) -> pa.Table:
    return _flatten(records.name, [(tree.prompt, None) for tree in records.typed(Tree)])


def branches(messages: Shards) -> tuple[list[list[int]], pa.Table]:
    """The positions of each conversation's messages, and the ledger of every message that does not name one.

    A tree is followed along the best-ranked answer to each prompt, and along every human reply to that answer.
    A conversation has the id of its last human message.
    """
    keys = messages.read(["message_id", "parent_id", "role", "rank", "deleted"])
    codes, _ = codes_of(keys["message_id"])
    by_id = np.argsort(codes, kind="stable")
    standing = by_id[best_of_each(messages, by_id, codes[by_id], repr)].tolist()
    ids, parents, roles, ranks, deleted = (column.to_pylist() for column in keys.columns)
    fates: dict[int, tuple[str, str | None]] = dict.fromkeys(range(len(ids)), ("repeated_id", None))
    children = defaultdict(list)
    for row in sorted(standing, key=lambda row: (ranks[row] is None, ranks[row] or 0, ids[row])):
        fates[row] = ("deleted", None) if deleted[row] else ("no_path_to_root", parents[row])
        if not deleted[row]:
            children[parents[row]].append(row)

    def replies(row: int | None, role: str) -> list[int]:
        return [child for child in children[None if row is None else ids[row]] if roles[child] == role]

    def descendants(rows: list[int]) -> Iterator[int]:
        while rows:
            yield (row := rows.pop())
            rows += children[ids[row]]

    paths, waiting = [], [[root] for root in replies(None, "prompter")]
    while waiting:
        path = waiting.pop()
        prompt, answers = path[-1], replies(path[-1], "assistant")
        for row in descendants(answers[1:]):
            fates[row] = ("not_best_ranked", ids[answers[0]])
        path += answers[:1]
        if followups := replies(answers[0], "prompter") if answers else []:
            waiting += [[*path, followup] for followup in followups]
        else:
            paths.append(path)
            fates |= dict.fromkeys(path, ("part_of_conversation", ids[prompt]))
            del fates[prompt]
    reasons, values = zip(*fates.values(), strict=True) if fates else ((), ())
    return paths, ledger([ids[row] for row in fates], reasons, values)


def read_branches(paths: list[list[int]], messages: Shards) -> pa.Table:
    rows = iter(messages.take([position for path in paths for position in path]).to_pylist())
    chats = []
    for path in paths:
        own = [next(rows) for _ in path]
        last = own[::2][-1]
        chats.append(
            Chat(last["message_id"], [(row["role"], row["text"]) for row in own], own[0]["lang"], last["user_id"])
        )
    return table_of(chats)


FLAT = Format.of("openassistant", Node, _read_flat, ("message_id", "role", "text"))
# Other formats have a `prompt` too, so it takes both fields to recognise a tree.
NESTED = Format("openassistant", ("message_tree_id", "prompt"), ("message_tree_id", "prompt"), _read_nested)
