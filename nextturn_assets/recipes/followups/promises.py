"""What the followups card promises. checks.py checks each."""

from nextturn_assets.engine.promises import Promise

ROW_PROMISES = (
    Promise("ends_at_target", "Messages alternate and end with the human target; nothing answers it."),
    Promise("rendered_exactly", "`prompt`, `target` and `text` are the messages in the stated template."),
    Promise("no_duplicates", "No two rows of a split share a conversation id or a group."),
)
PROMISES = (
    *ROW_PROMISES,
    Promise("in_language", "Every row is detected as the chosen language, and labelled so if it has a label."),
    Promise("within_caps", "Every source example and demonstration is within the token caps."),
    Promise("demonstrations_fit", "The demonstrations fill their quotas in order, with targets of the stated length."),
    Promise("demonstrations_apart", "No source example is a demonstration or the opening of one."),
    Promise("seeded_order", "`source_examples` is in its seeded order."),
    Promise("shortest_prefix", "`validation` is the shortest prefix of `source_examples` that reaches the budget."),
    Promise("finetuning_apart", "No finetuning row is, or opens with, a validation conversation."),
)
