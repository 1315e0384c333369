"""Under `dagster asset materialize`, starts the builder as soon as the definitions load.

The stages then work while Dagster creates the run, as they do under `nextturn build`.
"""

import gc
import sys
from collections.abc import Sequence

import click
import dagster as dg

from nextturn_assets.pipeline.plan import Plan
from nextturn_assets.pipeline.process import Builder
from nextturn_assets.settings import Project

_started: dict[frozenset[str], Builder] = {}


def begin(project: Project, assets: Sequence[dg.AssetsDefinition]) -> None:
    context = click.get_current_context(silent=True)
    if _started or not context or not context.command_path.endswith(" asset materialize"):
        return
    # With any of these, Dagster may yet refuse the run.
    if any(context.params.get(name) for name in ("partition", "partition_range", "config", "config_json")):
        return
    keys = dg.AssetSelection.from_coercible(context.params["select"].split(",")).resolve(assets)
    selected = frozenset(key.path[-1] for key in keys)
    _started[selected] = Builder(Plan(project), selected, lambda text: print(text, file=sys.stderr))
    # As in the CLI: this process makes many objects and little garbage.
    gc.freeze()
    gc.set_threshold(200_000)


def claim(selected: Sequence[str]) -> Builder | None:
    return _started.pop(frozenset(selected), None)
