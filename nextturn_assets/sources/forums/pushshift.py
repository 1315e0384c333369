"""Pushshift-style dumps. Their own ids are bare, while references to them carry Reddit's t1_ or t3_."""

import msgspec

from nextturn_assets.sources.formats import Id
from nextturn_assets.sources.forums.utterance import Time, Utterance, forum_format


class Item(msgspec.Struct, kw_only=True, gc=False):
    id: str
    created_utc: Time
    author: Id = None
    subreddit: str | None = None


class Comment(Item, kw_only=True):
    body: str | None
    link_id: str | None
    parent_id: Id


class Submission(Item, kw_only=True):
    title: str | None
    selftext: str | None = None


def _comment(item: Comment) -> Utterance:
    id = "t1_" + item.id.removeprefix("t1_")
    # Some dumps have no parent for a reply to the post.
    return Utterance(
        id, item.parent_id or item.link_id, item.link_id, item.author, item.created_utc, item.body, item.subreddit
    )


def _submission(item: Submission) -> Utterance:
    id = "t3_" + item.id.removeprefix("t3_")
    return Utterance(id, None, id, item.author, item.created_utc, item.selftext, item.subreddit, item.title)


COMMENTS = forum_format("pushshift", Comment, _comment)
SUBMISSIONS = forum_format("pushshift", Submission, _submission)
