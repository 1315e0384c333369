"""hh-rlhf: `chosen` is a whole transcript in one string."""

import re

from nextturn_assets.sources.chats.chat import Chat, Labels, chat_format
from nextturn_assets.sources.chats.spoken import Listed, spoken

_SPEAKER = re.compile(r"(?:\A\s*|\n\n)(Human|Assistant): ?")


class Pair(Labels):
    chosen: Listed
    """Preference data in TRL's layout has a list of messages here."""


def convert(record: Pair) -> Chat:
    if not isinstance(record.chosen, str) or record.chosen.startswith("[{"):
        return record.chat(spoken(record.chosen))
    parts = _SPEAKER.split(record.chosen)
    return record.chat(zip(parts[1::2], parts[2::2], strict=True))


FORMAT = chat_format("hh_rlhf", Pair, convert)
