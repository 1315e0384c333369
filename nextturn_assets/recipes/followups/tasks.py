"""A followups split as evaluation tasks."""

from collections.abc import Iterator
from dataclasses import replace

from nextturn_assets.errors import NextturnError
from nextturn_assets.evaluation.tasks import ChatTask, Task
from nextturn_assets.recipes.followups.rendering import INSTRUCTION
from nextturn_assets.release.jsonl import rows_in
from nextturn_assets.release.manifest import Release


def tasks(release: Release, split: str) -> Iterator[Task]:
    if split == "finetuning" and split not in release.manifest.splits:
        raise NextturnError("This release has no finetuning rows. Set followups.finetuning = true and build again.")
    for row in rows_in(release.files(split), ["conversation_id", "annotator_id", "prompt", "target", "messages"]):
        *earlier, last = (message["content"] for message in row["messages"])
        history = tuple(f"{('Human', 'Assistant')[number % 2]}: {text}\n" for number, text in enumerate(earlier))
        user = row["annotator_id"] or row["conversation_id"]
        task = ChatTask(row["conversation_id"], user, row["target"], history, last, prefix="")
        yield replace(task, prefix=row["prompt"].removesuffix(task.prompt) or INSTRUCTION)
