"""Building and loading from Python."""

import gc
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nextturn_assets.pipeline.graph import with_upstream
from nextturn_assets.pipeline.plan import Plan
from nextturn_assets.pipeline.process import Builder
from nextturn_assets.pipeline.upstream import look_upstream
from nextturn_assets.release.shelf import Shelf
from nextturn_assets.settings import DATASETS, Project, load_project

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class BuildResult:
    computed: list[str]
    cached: list[str]
    releases: dict[str, Path]
    """The folder of each release that was asked for, by dataset."""


def _to_stderr(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def build(
    *targets: str,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    corpus: Any = None,
    upstream: bool = False,
    progress: Callable[[str], object] = _to_stderr,
) -> BuildResult:
    """Build what is missing or stale of the named datasets or assets, or of both datasets.

    `settings` overrides keys of the settings file, as in {"followups.seed": 7}. `corpus` is a ConvoKit Corpus to use
    as chiron's source. `upstream` adopts the newest revision of a source that is not pinned, as the schedule does.
    """
    project = load_project(config, settings)
    if corpus is not None:
        from nextturn_assets.sources.forums.convokit import save_corpus

        source = save_corpus(corpus, project.data_dir / "imports")
        project = load_project(config, {**(settings or {}), "chiron.source": source, "chiron.follow": None})
    return build_project(project, targets or (DATASETS if corpus is None else ["chiron"]), upstream, progress)


def build_project(
    project: Project, targets: Sequence[str], upstream: bool = False, progress: Callable[[str], object] = _to_stderr
) -> BuildResult:
    stages = with_upstream(targets)
    names, datasets = [stage.name for stage in stages], {stage.dataset for stage in stages}
    newest = {dataset: look_upstream(Plan(project), dataset).adopt for dataset in datasets if upstream}
    plan = Plan(project, {dataset: revision for dataset, revision in newest.items() if revision})
    statuses, computed = plan.statuses(stages), []
    if any(status.state != "fresh" for status in statuses):
        with Builder(plan, names, progress) as builder:
            # Imported only now, so that the builder works meanwhile.
            with _without_collection():
                from nextturn_assets.orchestration.launch import launch

                launch(project, statuses, builder)
            computed = [name for name in names if builder.outcome(name).computed]
    releases = {stage.dataset: plan.shelf(stage.dataset).link for stage in stages if stage.is_release}
    return BuildResult(computed, [name for name in names if name not in computed], releases)


@contextmanager
def _without_collection() -> Iterator[None]:
    """Importing and starting Dagster makes many objects and little garbage, so the collector may rest."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def load(
    dataset: str,
    split: str,
    *,
    columns: Sequence[str] | None = None,
    release: PathLike | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
) -> "pd.DataFrame":
    """A split of the current release, or of the one that `release` names by id or path."""
    import pandas as pd

    project = load_project(config, settings)
    project.of(dataset)
    files = Shelf(project.data_dir, dataset).open(None if release is None else os.fspath(release)).files(split)
    names = None if columns is None else list(columns)
    return pd.concat([pd.read_parquet(file, columns=names) for file in files], ignore_index=True)
