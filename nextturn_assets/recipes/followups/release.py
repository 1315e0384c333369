"""The followups release: its splits stamped with their source, its card and its lm-eval tasks."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.cache import Chart, Check
from nextturn_assets.engine.promises import run_checks
from nextturn_assets.engine.tables import as_integers, read_shard, tally, with_columns
from nextturn_assets.engine.work import Published, Tables, Work
from nextturn_assets.recipes.followups.checks import Checker, facts_of
from nextturn_assets.recipes.followups.lm_eval_tasks import task_files
from nextturn_assets.recipes.followups.promises import PROMISES
from nextturn_assets.recipes.followups.rendering import fewshot_prefix, published
from nextturn_assets.release import assembly, card
from nextturn_assets.release.charts import histogram
from nextturn_assets.release.manifest import Manifest, Origin, Release
from nextturn_assets.settings import COMMUNITY_ALIGNMENT, PINNED_CHATS, SAMPLE

SPLITS = ("source_examples", "fewshot_demonstrations", "validation")
FUNNEL = ("conversations", "english_rows", "dedup_groups", "eligible_rows", "source_examples")
INTRODUCTION = (
    "Each row is a chat with an assistant, and the message that the person wrote next. `source_examples` holds the "
    "rows as they are. `validation` is its first rows with the `fewshot_demonstrations` before each, exactly as the "
    "tasks in `lm_eval/` present them."
)
CREDIT = (
    f"the [Community Alignment dataset](https://huggingface.co/datasets/{COMMUNITY_ALIGNMENT}) by Meta, "
    "licensed under [CC BY 4.0](https://creativecommons.org/licenses/by/4.0/)"
)
CHANGES = (
    "Conversations were filtered by language and length, reduced to the preferred responses, ended at their last "
    "human message, deduplicated and rendered as prompts. The messages themselves are unchanged."
)


def run(work: Work, **settings: Any) -> None:
    source, tokenizer = assembly.origin_of(work.inputs["raw_source"]), assembly.origin_of(work.inputs["tokenizer"])
    public = assembly.public_settings(settings, source=source.name, tokenizer=tokenizer.name)
    shown = work.input("fewshot_demonstrations").read()
    shards = [(split, path) for split in (*SPLITS, "finetuning") for path in work.input(split).paths]
    work.map(_stamp, shards, source=source, prefix=fewshot_prefix(shown))
    places = {split: (f"data/{split}", work.output(split)) for split in SPLITS}
    splits, files = assembly.name_shards(places | {"finetuning": ("finetuning/train", work.output("finetuning"))})
    facts = {split: work.output(f"{split}_facts").read() for split in splits}
    work.record.columns = {field.name: str(field.type) for field in _stamped(shown, source).schema}

    funnel = [assembly.step_of(work, stage) for stage in FUNNEL]
    totals = work.inputs["validation_prefix"].record.notes | work.inputs["validation"].record.notes
    has_preferences = len(pc.list_flatten(work.input("source_examples").read(["preference_keys"])[0])) > 0
    licence, notice = _terms(source.name, has_preferences)
    manifest = Manifest(
        dataset="followups",
        source=source,
        tokenizer=tokenizer,
        license=licence,
        notice=notice,
        settings=public,
        libraries=assembly.libraries_of(work),
        rows_in=funnel[0].kept + sum(funnel[0].dropped.values()),
        funnel=funnel,
        splits=splits,
        totals={name: count for name, count in totals.items() if count},
    )
    manifest.remarks = _remarks(manifest)
    lengths = {part: as_integers(facts["source_examples"][f"{part}_tokens"]) for part in ("prompt", "target")}
    charts = [
        assembly.funnel_chart(manifest, "Conversations"),
        histogram("lengths", "Source examples by length in tokens", lengths),
        _depth_chart(work),
    ]
    configs = {"default": {split: split for split in SPLITS}, "finetuning": {"train": "finetuning"}}
    text = card.render(manifest, files, configs, INTRODUCTION, PROMISES, charts)
    contents = files | task_files(len(shown), settings["max_target_tokens"])
    assembly.assemble(work, manifest, text, contents, charts, lambda: run_checks(PROMISES, Checker(facts, public)))


def check(release: Release) -> list[Check]:
    splits = release.manifest.splits
    shown = [read_shard(file) for file in release.files(SPLITS[1])] if SPLITS[1] in splits else []
    prefix = fewshot_prefix(pa.concat_tables(shown) if shown else None)
    facts = {
        split: pa.concat_tables(facts_of(split, read_shard(file), prefix) for file in release.files(split))
        for split in splits
    }
    return run_checks(PROMISES, Checker(facts, release.manifest.settings))


def _remarks(manifest: Manifest) -> list[str]:
    totals, found = manifest.totals, []
    if short := totals.get("shortfall_tokens"):
        found.append(f"The pool is {short:,} tokens short of the validation budget, so all of it is used.")
    if f"/{manifest.source.name}@{manifest.source.revision}/" in PINNED_CHATS:
        found.append(
            "The published next-human-turn card has 2,509 validation rows, 650,269 source tokens and 3,194,395 "
            f"processed tokens; this release has {manifest.splits['validation'].rows:,}, {totals['source_tokens']:,} "
            f"and {totals['processed_tokens']:,}."
        )
    return found


def _stamped(table: pa.Table, source: Origin) -> pa.Table:
    size = len(table)
    return with_columns(
        table, source_name=pa.repeat(source.name, size), source_revision=pa.repeat(source.revision, size)
    )


def _stamp(shard: tuple[str, Path], source: Origin, prefix: str) -> Tables:
    split, rows = shard[0], read_shard(shard[1])
    table = _stamped(published(rows) if split == "source_examples" else rows, source)
    return {split: Published(table), f"{split}_facts": facts_of(split, table, prefix)}


def _terms(source: str, has_preferences: bool) -> tuple[str, str]:
    if source == COMMUNITY_ALIGNMENT:
        return "cc-by-4.0", f"Made from {CREDIT}. {CHANGES}"
    if source == SAMPLE:
        return "unknown", f"Made from nextturn's invented sample, which no real person wrote or rated. {CHANGES}"
    layout = f" It has the layout of {CREDIT}; if that is what it is, that licence and credit apply." * has_preferences
    terms = f"Made from {card.literal(source)}, whose licence nextturn does not know: check it before sharing."
    return "unknown", f"{terms}{layout} {CHANGES}"


def _depth_chart(work: Work) -> Chart:
    series = {}
    for stage in ("conversations", "dedup_groups", "eligible_rows"):
        counts = tally(pc.min_element_wise(work.input(stage).read(["target_turn"])[0], 8))
        series[stage] = {f"turn {turn}{' or later' * (turn == 8)}": count for turn, count in counts.items()}
    return Chart("turn_depth", "Conversations by target turn, as the filters apply", series)
