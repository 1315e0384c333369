"""Counts each conversation's tokens. The counts are kept apart from the caps, so a new cap tokenizes nothing."""

from pathlib import Path

from nextturn_assets.engine.tables import Shards, read_shard, with_columns
from nextturn_assets.engine.work import Tables, Work
from nextturn_assets.recipes.followups.rendering import INSTRUCTION, join, prompts_and_targets
from nextturn_assets.steps.tokens import count_tokens


def run(work: Work) -> None:
    english, tokenizer = work.input("english_rows"), work.inputs["tokenizer"].folder
    work.map(_count, work.input("dedup_groups").paths, threaded=True, english=english, tokenizer=tokenizer)


def _count(path: Path, english: Shards, tokenizer: Path) -> Tables:
    keys = read_shard(path)
    prompts, targets = prompts_and_targets(english.take(keys["position"], ["turns"])["turns"])
    texts = {"prompt_tokens": prompts, "target_tokens": targets, "text_tokens": join(INSTRUCTION, prompts, targets)}
    return {
        "rows": with_columns(keys, **{name: count_tokens(tokenizer, text.to_pylist()) for name, text in texts.items()})
    }
