"""Pushshift-style dumps. Their own ids are bare, while references to them carry Reddit's t1_ or t3_."""

import msgspec
import numpy as np

from nextturn_assets.sources.formats import Id, id_text
from nextturn_assets.sources.forums.utterance import Time, Utterance, forum_format


class Item(msgspec.Struct, gc=False):
    """A submission if it has a title, and otherwise a comment."""

    id: str
    created_utc: Time = None
    author: Id = None
    subreddit: str | None = None
    title: str | None = None
    selftext: str | None = None
    body: str | None = None
    link_id: str | None = None
    parent_id: Id = None


def convert(item: Item) -> Utterance:
    if item.title:
        id = "t3_" + item.id.removeprefix("t3_")
        return Utterance(id, None, id, item.author, item.created_utc, item.selftext, item.subreddit, item.title)
    id, thread = "t1_" + item.id.removeprefix("t1_"), item.link_id and "t3_" + item.link_id.removeprefix("t3_")
    return Utterance(id, _parent(item, thread), thread, item.author, item.created_utc, item.body, item.subreddit)


def _parent(item: Item, thread: str | None) -> str | None:
    """Some dumps have none for a reply to the post, and for other replies the number that the id spells in base 36."""
    parent = id_text(item.parent_id)
    if parent is None or parent.startswith(("t1_", "t3_")):
        return parent or thread
    # A CSV file has the number as text. Where the thread's id is bare too, digits are just an id.
    if isinstance(item.parent_id, int) or (parent.isdecimal() and item.link_id == thread):
        parent = np.base_repr(int(parent), 36).lower()
    return thread if f"t3_{parent}" == thread else f"t1_{parent}"


FORMATS = [
    forum_format("pushshift", Item, convert, ("id", "created_utc", "author", *own))
    for own in (("body", "link_id", "parent_id"), ("title",))
]
