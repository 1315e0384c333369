"""Commands that set up, build and operate a project."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from nextturn_assets.cli.options import PATH, Call, aligned, command, nearby, without_pandas
from nextturn_assets.errors import NextturnError
from nextturn_assets.settings import DATASETS, SAMPLE, SAMPLE_FOLDER, project_of, settings_file

if TYPE_CHECKING:
    from nextturn_assets.api import BuildResult

SAMPLE_SETTINGS = {
    "followups.source": SAMPLE,
    "followups.tokenizer": SAMPLE,
    "followups.max_text_tokens": 480,
    "followups.validation_tokens": 1000,
    "followups.finetuning": True,
    "chiron.source": SAMPLE,
    "chiron.max_users": 7,
    "chiron.max_comments_per_user": 8,
    "chiron.val_ratio": 0.15,
    "chiron.test_ratio": 0.15,
}


@command()
@click.argument("folder", type=PATH, default="nextturn-demo")
def demo(call: Call, folder: Path) -> None:
    """Build both datasets from the invented sample, offline, in a folder of their own."""
    from nextturn_assets.api import build_project
    from nextturn_assets.cli.template import settings_text

    file = folder.absolute() / "nextturn.toml"
    project = project_of({}, SAMPLE_SETTINGS | call.overrides, file.parent)
    text = "# Written by `nextturn demo`.\n" + settings_text(project.settings)
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    elif not file.read_bytes().startswith(text.partition("\n")[0].encode()):
        raise NextturnError(f"{folder} holds a project that is not the demo. Name another folder.")
    os.environ.pop("DAGSTER_HOME", None)  # the demo stays out of a real history
    result = build_project(project, DATASETS)

    without_pandas()
    from nextturn_assets.evaluation.score import score
    from nextturn_assets.evaluation.tasks import tasks_of
    from nextturn_assets.release.manifest import Release

    task = next(tasks_of(Release.at(result.releases["followups"]), "source_examples"))
    scored = score(Release.at(result.releases["chiron"]), "val", SAMPLE_FOLDER / "answers.jsonl")
    lines = [
        *_summary(result),
        f"A followups row, {task.id}:\n\n{task.prompt}\n\nIts target: {task.target}\n",
        f"The sample's answers to chiron's {scored['tasks']} val tasks score ROUGE-L F1 {scored['rouge_l_f1']:.3f}.\n",
        f"Next: cd {folder}, then `nextturn status`, `nextturn why followups {task.id}` or `nextturn ui`.",
    ]
    call.report(
        _outcome(result) | {"row": {"id": task.id, "prompt": task.prompt, "target": task.target}, "score": scored},
        lines,
    )


@command(reports=False)
@click.option("--sample", is_flag=True, help="Point it at the invented sample.")
def init(call: Call, sample: bool) -> None:
    """Write a commented nextturn.toml."""
    from nextturn_assets.cli.template import settings_text

    file = settings_file(call.config, must_exist=False)
    text = settings_text(project_of({}, (SAMPLE_SETTINGS if sample else {}) | call.overrides, file.parent).settings)
    if file.exists():
        raise NextturnError(f"{nearby(file)} exists. Edit it, or remove it first.")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
    click.echo(f"Wrote {nearby(file)}. Next: nextturn build")


@command()
@click.argument("targets", nargs=-1, metavar="[DATASET or ASSET]...")
@click.option("--upstream", is_flag=True, help="Adopt the newest revision of a source that is not pinned.")
def build(call: Call, targets: tuple[str, ...], upstream: bool) -> None:
    """Build what is missing or stale, as a Dagster run."""
    from nextturn_assets.api import build_project

    result = build_project(call.project, targets or DATASETS, upstream)
    assets = [
        f"{name} is in {nearby(call.project.data_dir / 'assets' / name)}" for name in targets if name not in DATASETS
    ]
    counts = f"{len(result.computed)} assets computed, {len(result.cached)} cached."
    call.report(_outcome(result), [*_summary(result), *assets, counts])


def _outcome(result: "BuildResult") -> dict[str, Any]:
    from nextturn_assets.release.manifest import Release

    releases = {}
    for dataset, link in result.releases.items():
        manifest = msgspec.to_builtins((release := Release.at(link)).manifest)
        figures = {key: manifest[key] for key in ("rows_in", "funnel", "totals")}
        splits = {name: split.rows for name, split in release.manifest.splits.items()}
        releases[dataset] = {"id": release.id, "path": str(link), "splits": splits, **figures}
    return {"computed": result.computed, "cached": result.cached, "releases": releases}


def _summary(result: "BuildResult") -> Iterator[str]:
    from nextturn_assets.release.manifest import Release

    for dataset, link in result.releases.items():
        manifest = (release := Release.at(link)).manifest
        yield f"{dataset}: release {release.id} is in {nearby(link)}"
        rows: list[tuple[object, ...]] = [(manifest.rows_in, "rows in")]
        rows += [(count, f"dropped: {reason}") for step in manifest.funnel for reason, count in step.dropped.items()]
        rows += [
            (split.rows, f"{'users' if dataset == 'chiron' else 'rows'} in {name}")
            for name, split in manifest.splits.items()
        ]
        rows += [(count, name.replace("_", " ")) for name, count in manifest.totals.items()]
        yield from aligned(rows, "  ")
        yield from (f"  {remark}" for remark in manifest.remarks)
        yield ""


@command()
@click.argument("targets", nargs=-1, metavar="[DATASET or ASSET]...")
@click.option("--upstream", is_flag=True, help="Also ask whether a newer revision of each source exists.")
def status(call: Call, targets: tuple[str, ...], upstream: bool) -> None:
    """Show what is fresh, and what is stale and why."""
    from nextturn_assets.pipeline.graph import with_upstream
    from nextturn_assets.pipeline.plan import Plan
    from nextturn_assets.pipeline.upstream import look_upstream

    plan = Plan(call.project)
    statuses = plan.statuses(with_upstream(targets or DATASETS))
    report: dict[str, Any] = {"assets": {it.stage.name: {"state": it.state, "reason": it.reason} for it in statuses}}
    lines = aligned([(it.stage.name, it.state, it.reason) for it in statuses])
    datasets = dict.fromkeys(it.stage.dataset for it in statuses)
    report["releases"] = {dataset: plan.shelf(dataset).ids() for dataset in datasets}
    lines += [
        f"{dataset} releases, the current one last: {', '.join(ids)}"
        for dataset, ids in report["releases"].items()
        if ids
    ]
    for dataset in datasets if upstream else ():
        try:
            found = msgspec.to_builtins(look_upstream(plan, dataset))
        except NextturnError as error:
            found = {"changed": None, "reason": str(error)}
        report.setdefault("upstream", {})[dataset] = found
        lines.append(f"{dataset} upstream: {found['reason']}")
    call.report(report, lines)


@command()
@click.option("--all", "whole_cache", is_flag=True, help="Also the current stages. `why` then needs a build first.")
@click.option("--releases", "old_releases", is_flag=True, help="Also every release but the current ones.")
def clean(call: Call, whole_cache: bool, old_releases: bool) -> None:
    """Free the cache space that no current asset uses."""
    from nextturn_assets.engine.cache import Cache
    from nextturn_assets.pipeline.clean import clean

    report = clean(Cache(call.project.data_dir), whole_cache=whole_cache, old_releases=old_releases)
    removed = f"{report['cache_entries']} cache entries and {len(report['releases'])} releases"
    call.report(report, [f"Removed {removed}, which frees {report['bytes_freed'] / 1e6:,.1f} MB."])


@command(reports=False)
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
def ui(call: Call, port: int) -> None:
    """Run the Dagster UI and the schedule's daemon, on loopback."""
    project = call.project
    from nextturn_assets.orchestration.ui import serve

    sys.exit(serve(project, settings_file(call.config), call.overrides, port))


COMMANDS = (demo, init, build, status, clean, ui)
