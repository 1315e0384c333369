"""The scheduled rebuild: one run for each change upstream, and a reason whenever there is none."""

import time
from collections.abc import Callable

import dagster as dg
from filelock import FileLock, Timeout

from nextturn_assets.errors import NextturnError
from nextturn_assets.orchestration.assets import ADOPT_TAG
from nextturn_assets.pipeline.graph import with_upstream
from nextturn_assets.pipeline.plan import Plan
from nextturn_assets.pipeline.upstream import look_upstream
from nextturn_assets.settings import DATASETS, Project

CHANGE_TAG = "nextturn/change"
MOST_ATTEMPTS = 3
START_SECONDS = 300


def rebuild_schedule(cron: str, load: Callable[[], Project]) -> dg.ScheduleDefinition:
    @dg.schedule(
        job=dg.define_asset_job("rebuild", description="Builds both datasets and audits them."),
        cron_schedule=cron,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Rebuilds a dataset when its source differs from that of its last successful build.",
    )
    def upstream_changes(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        # Loaded on every tick, so that an edited pin is seen without a reload.
        plan, requests, reasons = Plan(load()), [], []
        for dataset in DATASETS:
            try:
                decision = _decide(plan, dataset, context.instance)
            except NextturnError as error:
                decision = str(error)
            if isinstance(decision, str):
                reasons.append(f"{dataset}: {decision.rstrip('.')}.")
            else:
                requests.append(decision)
        return requests or dg.SkipReason(" ".join(reasons))

    return upstream_changes


def _decide(plan: Plan, dataset: str, instance: dg.DagsterInstance) -> dg.RunRequest | str:
    if not plan.shelf(dataset).history():
        return "never built, so there is nothing to keep up to date"
    try:
        # The lock, unlike a run's status, cannot outlive a killed build.
        with FileLock(plan.cache.lock_file(dataset), blocking=False):
            pass
    except Timeout:
        return "a build is running"
    upstream = look_upstream(plan, dataset)
    if not upstream.changed:
        return upstream.reason
    attempts = instance.get_run_records(dg.RunsFilter(tags={CHANGE_TAG: upstream.key}))
    if any(
        not run.dagster_run.is_finished and time.time() - run.create_timestamp.timestamp() < START_SECONDS
        for run in attempts
    ):
        return "a rebuild is starting"
    if len(attempts) >= MOST_ATTEMPTS:
        return f"{upstream.reason}, but {len(attempts)} rebuilds failed. Mend that and run `nextturn build --upstream`"
    tags = {CHANGE_TAG: upstream.key, "nextturn/reason": upstream.reason}
    return dg.RunRequest(
        asset_selection=[dg.AssetKey(stage.name) for stage in with_upstream([dataset])],
        tags=tags | ({ADOPT_TAG + dataset: upstream.adopt} if upstream.adopt else {}),
    )
