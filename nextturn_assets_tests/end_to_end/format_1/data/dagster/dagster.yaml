compute_logs:
  class: NoOpComputeLogManager
  module: dagster._core.storage.noop_compute_log_manager
nux:
  enabled: false
run_coordinator:
  class: DefaultRunCoordinator
  module: dagster._core.run_coordinator
telemetry:
  enabled: false
