"""How a chat reads as plain text."""

from collections.abc import Iterable
from itertools import cycle

OPENING, HUMAN, ASSISTANT = "Conversation:\n", "Human: ", "Assistant: "
STOPS = tuple(f"\n{label.rstrip()}" for label in (ASSISTANT, HUMAN, OPENING))
"""Where a model that continues a transcript has finished the person's message."""


def transcript(messages: Iterable[str]) -> str:
    """Messages that alternate from the person to the assistant, and the label of the person's next one."""
    lines = (f"{label}{text}\n" for label, text in zip(cycle((HUMAN, ASSISTANT)), messages))
    return "".join([OPENING, *lines, HUMAN])
