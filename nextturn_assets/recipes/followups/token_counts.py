"""Counts each conversation's tokens. The counts are kept apart from the caps, so a new cap tokenizes nothing."""

from pathlib import Path

from nextturn_assets.engine.cache import Entry
from nextturn_assets.engine.stage import stage
from nextturn_assets.engine.tables import Shards, read_shard, with_columns
from nextturn_assets.engine.work import Tables, Work
from nextturn_assets.recipes.followups.rendering import INSTRUCTION, join, prompts_and_targets
from nextturn_assets.steps.tokens import TOKENIZER_LIBRARIES, count_tokens


@stage(row="a group's representative, with its lengths in tokens", libraries=TOKENIZER_LIBRARIES)
def token_counts(work: Work, dedup_groups: Entry, english_rows: Entry, tokenizer: Entry) -> None:
    work.map(_count, dedup_groups.rows.paths, threaded=True, english=english_rows.rows, tokenizer=tokenizer.folder)


def _count(path: Path, english: Shards, tokenizer: Path) -> Tables:
    keys = read_shard(path)
    prompts, targets = prompts_and_targets(english.take(keys["position"], ["turns"])["turns"])
    texts = {"prompt_tokens": prompts, "target_tokens": targets, "text_tokens": join(INSTRUCTION, prompts, targets)}
    return {
        "rows": with_columns(keys, **{name: count_tokens(tokenizer, text.to_pylist()) for name, text in texts.items()})
    }
