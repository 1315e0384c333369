"""The parts of a dataset card that both datasets have."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import yaml

from nextturn_assets.engine.cache import Chart
from nextturn_assets.engine.files import FileState, content_digest
from nextturn_assets.engine.promises import Broken, Promise
from nextturn_assets.release.manifest import Manifest

CARD = "README.md"


def literal(text: object) -> str:
    """A user's text as Markdown code, so that it stays text."""
    line = " ".join(str(text).split())
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        return "| " + " | ".join(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells) + " |"

    return "\n".join([line(header), line(["---"] * len(header)), *map(line, rows)])


def render(
    manifest: Manifest,
    shards: Mapping[str, Path],
    configs: Mapping[str, Mapping[str, str]],
    introduction: str,
    promises: Iterable[Promise],
    charts: Iterable[Chart],
) -> str:
    """`configs` maps each config's split names to the manifest's."""
    # Files are listed one by one: a pattern would also pick up stale shards.
    listed = {
        config: [
            {"split": name, "path": manifest.splits[own].files}
            for name, own in splits.items()
            if own in manifest.splits
        ]
        for config, splits in configs.items()
    }
    # `datasets` keys its cache of a folder by these configs alone, so without this it would serve an earlier release.
    content = "Content " + content_digest({name: FileState.of(path, name) for name, path in shards.items()})
    header = {
        "pretty_name": f"nextturn {manifest.dataset}",
        "license": manifest.license,
        "task_categories": ["text-generation"],
        "configs": [
            {"config_name": config, "description": content, "data_files": files}
            for config, files in listed.items()
            if files
        ],
    }
    origins = {"Source": manifest.source, "Tokenizer": manifest.tokenizer}
    funnel = [
        (f"`{step.stage}`", step.kept, ", ".join(f"`{reason}` {count:,}" for reason, count in step.dropped.items()))
        for step in manifest.funnel
    ]
    sections = [
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---",
        f"# nextturn {manifest.dataset}",
        introduction,
        table(("Split", "Rows"), ((f"`{name}`", split.rows) for name, split in manifest.splits.items())),
        table(("Total", "Count"), ((name.replace("_", " "), count) for name, count in manifest.totals.items())),
        *manifest.remarks,
        "## How it was built",
        "\n".join(
            f"- {kind}: {literal(it.name)}, revision {literal(it.revision)}" for kind, it in origins.items() if it
        ),
        "`manifest.json` has every setting, the library versions and each file's SHA-256.",
        table(("Stage", "Kept", "Dropped"), [("source", manifest.rows_in, ""), *funnel]),
        *(f"![{chart.title}](charts/{chart.name}.svg)" for chart in charts),
        "## Promises",
        "`nextturn verify` checks these on any copy of this folder.",
        "\n".join(f"- {promise.text}" for promise in promises),
        "## Licence and credit",
        manifest.notice,
    ]
    return "\n\n".join(sections) + "\n"


def check_notice(manifest: Manifest, card: str) -> None:
    if not manifest.notice or manifest.notice not in card:
        raise Broken("the card lacks the licence notice")
    if f"\nlicense: {manifest.license}\n" not in card:
        raise Broken(f"the card's metadata does not say `license: {manifest.license}`")
