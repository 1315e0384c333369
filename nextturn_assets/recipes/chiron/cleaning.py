"""The few changes that are made to Reddit text, and the markers that stand in for withheld text."""

import re
from functools import lru_cache

GONE = frozenset({"", "[deleted]", "[removed]", "[missing]"})
COMMENT_WITHHELD = "[comment withheld]"
QUOTE_WITHHELD = "> [quote withheld]"
MENTION = re.compile(r"(\b[uU]/|reddit\.com/user/|/wiki/user/)(?:[\w-]|\\_){3,}", re.ASCII)
_TELLING_SLASH = re.compile(r"/(?<=[uUr]/)")
REMOVAL_NOTICE = re.compile(r"\ASorry [\w\\-]+(?=, your \w+ has been removed)", re.ASCII)
_FOOTER = re.compile(r"(?:[_*-]{3,}\s*)?> \*Hello, users of CMV!.*?Happy CMVing!\*", re.ASCII | re.DOTALL)


def clean(text: str | None) -> str:
    # Looking for one character is far quicker than running a pattern, and most texts have neither.
    if not text:
        return ""
    if "&" in text:
        text = text.replace("&gt;", ">")
        text = text.replace("&lt;", "<").replace("&amp;", "&") if "&" in text else text
    if "/" in text and _TELLING_SLASH.search(text, text.index("/")):
        text = MENTION.sub(r"\1[user]", text)
    return REMOVAL_NOTICE.sub("Sorry [user]", text) if text.startswith("Sorry ") else text


@lru_cache(maxsize=256)  # every task of a thread asks for the same post
def post_body(text: str) -> str:
    return (_FOOTER.sub("", text) if "Happy CMVing!*" in text else text).strip()
