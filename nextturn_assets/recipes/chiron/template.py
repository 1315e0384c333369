"""How observations and questions read."""

import re
from collections.abc import Iterable

from nextturn_assets.recipes.chiron.cleaning import COMMENT_WITHHELD, GONE, QUOTE_WITHHELD

REQUEST = "\n\nWrite the reply that you posted next."
_SPEAKER = re.compile(
    r"\n\n(?:(?:You|OP|Unknown|Commenter \d+): |Original post by (?:You|OP):\n"
    r"|Conversation so far:(?:\n\n\[earlier comments unavailable\])?)"
)


def observation(title: str, comment: str) -> str:
    return f"Post title: {title}\nComment: {comment}"


def comment_in(observation: str) -> str:
    return observation.partition("\nComment: ")[2]


def question(author: str, title: str, poster: str, body: str, path: Iterable[tuple[str, str]], complete: bool) -> str:
    """`path` holds the author and text of each comment, from the top down to the parent."""
    labels = {poster: "OP", author: "You"}
    named = len(labels)
    turns = [] if complete else ["[earlier comments unavailable]"]
    for speaker, text in path:
        if speaker in GONE:
            label = "Unknown"
        else:
            label = labels.get(speaker) or labels.setdefault(speaker, f"Commenter {len(labels) - named + 1}")
        turns.append(f"{label}: {text}")
    opening = f"Post title: {title}\n\nOriginal post by {labels[poster]}:\n{body}"
    return "\n\n".join([opening, "Conversation so far:", *turns] if turns else [opening]) + REQUEST


def parts_of(question: str) -> list[str]:
    """The title, the post and each comment of a question, without their labels."""
    return [part for part in _SPEAKER.split(question.removeprefix("Post title: ").removesuffix(REQUEST)) if part]


def touches_answer(question: str, ground_truth: str) -> bool:
    """Whether a train prediction replies to or quotes an answer, and is there only to reach the user's minimum."""
    return question.endswith(COMMENT_WITHHELD + REQUEST) or QUOTE_WITHHELD in ground_truth
