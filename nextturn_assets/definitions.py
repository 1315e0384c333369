"""The Dagster definitions, for the settings in force when they are loaded."""

import json
import os

import dagster as dg

from nextturn_assets.orchestration import head_start
from nextturn_assets.orchestration.assets import asset_of, builder_resource
from nextturn_assets.orchestration.schedule import rebuild_schedule
from nextturn_assets.pipeline.graph import STAGES
from nextturn_assets.settings import OVERRIDES_VARIABLE, Project, load_project


def _project() -> Project:
    return load_project(overrides=json.loads(os.environ.get(OVERRIDES_VARIABLE, "{}")))


@dg.definitions
def defs() -> dg.Definitions:
    project = _project()
    assets = [asset_of(project, stage) for stage in STAGES.values()]
    head_start.begin(project, assets)
    return dg.Definitions(
        assets=assets,
        resources={"builder": builder_resource(project)},
        schedules=[rebuild_schedule(project.settings.schedule, _project)],
        # The builder has its own workers; a process for each step would only add start-up time.
        executor=dg.in_process_executor,
    )
