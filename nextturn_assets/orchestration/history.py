"""The Dagster instance that holds a project's run history."""

import os
import shutil
from pathlib import Path
from typing import Any

import dagster as dg
import yaml
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage

from nextturn_assets.engine.files import replacing, temporary_in

# The checkout's dagster.yaml says the same, and gives the reasons.
INSTANCE_SETTINGS = {
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
    "run_coordinator": {"module": "dagster._core.run_coordinator", "class": "DefaultRunCoordinator"},
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
}


def home_of(data_dir: Path) -> Path:
    """DAGSTER_HOME if it is set, or else a folder among the data, made if need be."""
    if named := os.environ.get("DAGSTER_HOME"):
        home = Path(named).expanduser().absolute()
        return home if home.exists() else _made(home)
    return _made(data_dir.resolve() / "dagster")


class Storage(DagsterSqliteStorage):
    """For the checkout's dagster.yaml: Dagster's SQLite storage, in a folder that is made in one step."""

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Any:
        _made(Path(config_value["base_dir"]).resolve())
        return super().from_config_value(inst_data, config_value)


def _made(home: Path) -> Path:
    if not home.exists():
        # A start that is killed, or meets another, would leave the databases half made.
        draft = temporary_in(home.parent)
        try:
            with dg.DagsterInstance.from_config(str(_configured(draft))) as instance:
                instance.get_runs_count()
                instance.all_asset_keys()
                instance.all_instigator_state()
            draft.rename(home)
        except OSError:
            if not home.exists():
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return _configured(home)


def _configured(home: Path) -> Path:
    if not (home / "dagster.yaml").exists():
        with replacing(home / "dagster.yaml") as temporary:
            temporary.write_text(yaml.safe_dump(INSTANCE_SETTINGS), encoding="utf-8")
    return home
