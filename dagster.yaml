# Read by `dagster dev` and `dagster asset materialize` in this folder when DAGSTER_HOME is unset.
# `nextturn` uses the same settings under <data_dir>/dagster, so all of them share one history.
storage:
  custom:
    module: nextturn_assets.orchestration.history
    class: Storage
    config:
      base_dir: data/dagster
local_artifact_storage:
  module: dagster._core.storage.root
  class: LocalArtifactStorage
  config:
    base_dir: data/dagster
# Progress and errors go to the event log; captured output would hold local paths.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
# File locks already serialize builds, and a killed run would keep its place in a queue for ever.
run_coordinator:
  module: dagster._core.run_coordinator
  class: DefaultRunCoordinator
telemetry:
  enabled: false
nux:
  enabled: false
