"""Says where a record, a conversation or a task went."""

from nextturn_assets.engine.ledgers import Fate, Ledgers
from nextturn_assets.recipes.turns.task_turns import CONTEXT_ONLY, turns_tasks


def why(ledgers: Ledgers, id: str) -> list[Fate]:
    # A chat's first piece gave up its offset.
    return _fates(ledgers, id) or _fates(ledgers, id.removesuffix("_0")) or _task_fates(ledgers, id)


def _fates(ledgers: Ledgers, id: str) -> list[Fate]:
    kept: list[Fate] = [
        {"id": row["conversation_id"], "split": row["split"], "task_turns": row["task_turns"]}
        for row in ledgers.find(turns_tasks.name, "conversation_id", id)
    ]
    rejections = ledgers.rejections(id)
    wholes = sorted({fate["value"] for fate in rejections if fate["reason"] == "joined"} - {id})
    return [*kept, *rejections, *(fate for whole in wholes for fate in _fates(ledgers, whole))]


def _task_fates(ledgers: Ledgers, id: str) -> list[Fate]:
    conversation, _, turn = id.rpartition(":")
    if not conversation or not turn.isdecimal():
        return []
    return ledgers.rejections(id, kind=CONTEXT_ONLY) or [
        {"id": id, "split": fate["split"]} if "split" in fate else fate
        for fate in _fates(ledgers, conversation)
        if "split" not in fate or int(turn) in fate["task_turns"]
    ]
