"""What Dagster knows of each stage's result, from the tags by which it judges an asset fresh or stale."""

from collections.abc import Sequence

import dagster as dg

from nextturn_assets.engine.plan import Plan
from nextturn_assets.engine.stage import Stage
from nextturn_assets.orchestration.metadata import FINGERPRINT

CODE_VERSION = "dagster/code_version"


def behind(instance: dg.DagsterInstance, plan: Plan, stages: Sequence[Stage]) -> list[Stage]:
    """Those whose result in the plan is not the last that Dagster recorded."""
    events = instance.get_latest_materialization_events([dg.AssetKey(stage.name) for stage in stages])

    def is_recorded(stage: Stage) -> bool:
        event, entry = events.get(dg.AssetKey(stage.name)), plan.entries.get(stage.name)
        if not event or not (last := event.asset_materialization) or not entry or FINGERPRINT not in last.metadata:
            return False
        versions = (last.metadata[FINGERPRINT].value, (last.tags or {}).get(CODE_VERSION))
        return versions == (entry.fingerprint, plan.version(stage))

    return [stage for stage in stages if not is_recorded(stage)]


def provenance_of(instance: dg.DagsterInstance, plan: Plan, stage: Stage) -> dict[str, str]:
    """The tags that Dagster would give the stage's result if its step began now, under the run's own settings."""
    tags = {
        CODE_VERSION: plan.version(stage),
        "dagster/data_version": plan.entries[stage.name].record.digest,
        "dagster/data_version_is_user_provided": "true",
    }
    for parent in stage.inputs:
        for last in instance.fetch_materializations(dg.AssetKey(parent), limit=1).records:
            tags[f"dagster/input_data_version/{parent}"] = plan.entries[parent].record.digest
            tags[f"dagster/input_event_pointer/{parent}"] = str(last.storage_id)
    return tags
