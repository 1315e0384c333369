"""Where one comment or user went."""

from nextturn_assets.engine.ledgers import Fate, Ledgers


def why(ledgers: Ledgers, id: str) -> list[Fate]:
    return _comment(ledgers, id) or _user(ledgers, id)


def _comment(ledgers: Ledgers, id: str) -> list[Fate]:
    ids = (id, f"t1_{id}", f"t3_{id}")
    rejections = ledgers.rejections(*ids)
    dropped = {fate["id"] for fate in rejections if fate["stage"] == "chiron_train"}
    kept = [
        {"id": row["comment_id"], **{key: row[key] for key in ("split", "role", "user_id_hash")}}
        for row in ledgers.find("chiron_user_splits", "comment_id", *ids)
        if row["comment_id"] not in dropped
    ]
    return sorted([*kept, *rejections], key=lambda fate: fate["id"] != id)


def _user(ledgers: Ledgers, id: str) -> list[Fate]:
    name = id.removeprefix("/").removeprefix("u/")
    for user in ledgers.find("chiron_users", "author", name) or ledgers.find("chiron_users", "user_id_hash", id):
        split = ledgers.find("chiron_user_splits", "user_id_hash", user["user_id_hash"])[0]["split"]
        return [{"id": id, "split": split, "user_id_hash": user["user_id_hash"], "comments": user["comments"]}]
    return ledgers.rejections(name, kind="rejected_users")
