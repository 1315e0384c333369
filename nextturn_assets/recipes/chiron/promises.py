"""What the chiron card promises. checks.py checks each."""

from nextturn_assets.engine.promises import Promise

PROMISES = (
    Promise("users_apart", "No user is in two splits, or twice in one."),
    Promise("split_by_hash", "Users are in hash order, with test, val and train taking their stated shares."),
    Promise("history_shares", "Each history has the stated shares of observations, predictions and held-out tasks."),
    Promise("time_order", "Each user's tasks are in time order."),
    Promise("no_names", "There is no author field, and no name in a mention, profile link or removal notice."),
    Promise("answers_withheld", "No val, test or held-out answer stands in train observations or predictions."),
)
