"""One Dagster asset for each stage. An asset's step waits for the builder's outcome and records it."""

from collections.abc import Iterable, Iterator
from typing import Any

import dagster as dg

from nextturn_assets.engine.cache import Cache, Check, Entry
from nextturn_assets.engine.files import digest_of
from nextturn_assets.orchestration import head_start
from nextturn_assets.orchestration.metadata import FINGERPRINT, metadata_of
from nextturn_assets.pipeline.graph import STAGES, Stage, with_upstream
from nextturn_assets.pipeline.plan import Plan, Status, own_recipe
from nextturn_assets.pipeline.process import Builder
from nextturn_assets.settings import Project

ADOPT_TAG = "nextturn/adopt_"


def asset_of(project: Project, stage: Stage) -> dg.AssetsDefinition:
    @dg.asset(
        name=stage.name,
        deps=stage.inputs,
        group_name=stage.dataset,
        description=stage.description,
        # With the settings folded in, the UI shows what a changed setting makes stale.
        code_version=digest_of(own_recipe(project, stage))[:16],
        check_specs=[
            dg.AssetCheckSpec(promise.name, asset=stage.name, description=promise.text, blocking=True)
            for promise in stage.promises
        ],
        required_resource_keys={"builder"},
    )
    def asset(context: dg.AssetExecutionContext) -> Any:
        outcome, cache = context.resources.builder.outcome(stage.name), Cache(project.data_dir)
        entry = None if outcome.error else Entry.at(cache.folder(stage.name, outcome.fingerprint))
        if entry is None:
            yield from map(_check_result, outcome.checks)
            raise dg.Failure(
                outcome.error or "The result was removed from the cache. Build again.", allow_retries=False
            )
        cache.make_current(stage.name, entry)
        yield dg.MaterializeResult(
            metadata=metadata_of(stage, entry, outcome.computed),
            data_version=dg.DataVersion(entry.record.digest),
            check_results=list(map(_check_result, entry.record.checks)),
        )

    return asset


def _check_result(check: Check) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=check.name, passed=check.passed is not False, description=check.detail or None
    )


def unrecorded(instance: dg.DagsterInstance, statuses: list[Status]) -> list[Stage]:
    """The stages that are not fresh, or whose fresh result is not the last that Dagster knows of."""
    events = instance.get_latest_materialization_events([dg.AssetKey(status.stage.name) for status in statuses])

    def recorded(status: Status) -> bool:
        event = events.get(dg.AssetKey(status.stage.name))
        known = event and event.asset_materialization and event.asset_materialization.metadata.get(FINGERPRINT)
        return bool(known and status.entry and known.value == status.entry.fingerprint)

    return [status.stage for status in statuses if status.state != "fresh" or not recorded(status)]


def materialize(
    project: Project, stages: Iterable[Stage], builder: Builder, instance: dg.DagsterInstance, tags: dict[str, str]
) -> dg.ExecuteInProcessResult:
    return dg.materialize(
        [asset_of(project, stage) for stage in stages],
        instance=instance,
        resources={"builder": dg.ResourceDefinition.hardcoded_resource(builder)},
        run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
        raise_on_error=False,
        tags=tags,
    )


def builder_resource(project: Project) -> dg.ResourceDefinition:
    @dg.resource(description="Computes the selected assets, and first brings what they need up to date.")
    def builder(context: dg.InitResourceContext) -> Iterator[Builder]:
        run, instance, log = context.run, context.instance, context.log
        if run is None or instance is None or log is None:
            raise dg.Failure("The builder works only within a run.")
        selected = run.step_keys_to_execute or [key.path[-1] for key in run.asset_selection or ()] or list(STAGES)
        adopt = {tag.removeprefix(ADOPT_TAG): value for tag, value in run.tags.items() if tag.startswith(ADOPT_TAG)}
        # Dagster runs the selected steps alone, so unselected ancestors get a run of their own.
        ancestors = with_upstream(name for own in selected for name in STAGES[own].inputs if name not in selected)
        plan = Plan(project, adopt)
        statuses = plan.statuses(ancestors)
        with head_start.claim(selected) or Builder(plan, selected, log.info) as running:
            if behind := unrecorded(instance, statuses):
                result = materialize(project, behind, running, instance, {"nextturn/upstream_of": run.run_id})
                if not result.success:
                    errors = (running.outcome(stage.name).error for stage in behind)
                    raise dg.Failure(next(filter(None, errors), f"The upstream run {result.run_id} failed."))
            yield running

    return builder
