"""Commands that turn answers into numbers."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nextturn_assets.cli.options import (
    PATH,
    Call,
    aligned,
    command,
    dataset_argument,
    release_option,
    seed_option,
    split_option,
    with_interval,
)

if TYPE_CHECKING:
    pass


@command()
@dataset_argument
@click.argument("file", type=PATH)
@split_option
@click.option("--against", type=PATH, help="A second answer file, compared task by task.")
@click.option(
    "--words", type=click.Choice(["unicode", "rouge-score"]), default="unicode", help="What counts as a word."
)
@seed_option
@release_option
def score(call: Call, dataset: str, file: Path, split: str | None, release: str | None, **options: Any) -> None:
    """Score a file of {id, output} by ROUGE-L F1."""
    from nextturn_assets.evaluation.score import score

    opened = call.release(dataset, release)
    report = score(opened, split or opened.default_split("evaluate"), file, **options)
    named = {file.name: report}
    if "against" in report:
        named |= {f"against {options['against'].name}": report["against"], "difference": report["difference"]}
    counted = ("missing", "empty", "untagged", "wins", "ties", "losses")
    rows = [
        (
            name,
            with_interval(it["rouge_l_f1"], it["interval"]),
            with_interval(it["user_mean"], it["user_interval"]),
            ", ".join(f"{it[key]:,} {key}" for key in counted if key in it),
        )
        for name, it in named.items()
    ]
    title = (
        f"ROUGE-L F1 on {report['tasks']:,} {report['split']} tasks of {report['users']:,} users, with 95% intervals"
    )
    call.report(report, [title, *aligned([("", "mean over tasks", "mean over users", ""), *rows])])


COMMANDS = (score,)
