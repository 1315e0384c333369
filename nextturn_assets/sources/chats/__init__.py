"""The formats of chat sources. To add one, write a module with a FORMAT and list it here."""

from nextturn_assets.sources.chats import community_alignment, hh_rlhf, messages, openassistant, prism, sharegpt

FORMATS = (
    community_alignment.FORMAT,
    messages.OPENAI,
    messages.WILDCHAT,
    sharegpt.FORMAT,
    prism.FORMAT,
    openassistant.FLAT,
    openassistant.NESTED,
    hh_rlhf.FORMAT,
)
