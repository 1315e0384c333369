"""Pushshift-style dumps. Their own ids are bare, while references to them carry Reddit's t1_ or t3_."""

import msgspec

from nextturn_assets.sources.formats import Id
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
    # Some dumps have no parent for a reply to the post.
    id, parent = "t1_" + item.id.removeprefix("t1_"), item.parent_id or item.link_id
    return Utterance(id, parent, item.link_id, item.author, item.created_utc, item.body, item.subreddit)


FORMATS = [
    forum_format("pushshift", Item, convert, ("id", "created_utc", "author", *own))
    for own in (("body", "link_id", "parent_id"), ("title",))
]
