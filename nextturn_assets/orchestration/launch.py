"""A build from the command line or from Python, as a Dagster run."""

import dagster as dg
from sqlalchemy.exc import DatabaseError

from nextturn_assets.errors import NextturnError
from nextturn_assets.orchestration.assets import materialize, unrecorded
from nextturn_assets.orchestration.history import home_of
from nextturn_assets.pipeline.plan import Status
from nextturn_assets.pipeline.process import Builder
from nextturn_assets.settings import Project


def launch(project: Project, statuses: list[Status], builder: Builder) -> None:
    try:
        with dg.DagsterInstance.from_config(str(home_of(project.data_dir))) as instance:
            result = materialize(project, unrecorded(instance, statuses), builder, instance, {})
    except DatabaseError as error:
        raise NextturnError(
            f"Cannot write Dagster's run history: {error.orig}. If the disk is full, free some space and build again."
        ) from None
    if not result.success:
        failures = [event.step_failure_data.error for event in result.get_step_failure_events()]
        causes = [(error.cause or error).message.partition(": ")[2].strip() for error in failures if error]
        raise NextturnError("\n".join(dict.fromkeys(causes)) or f"Dagster's run {result.run_id} failed or was stopped.")
