# Read by `dagster dev` and `dagster asset materialize` in this folder when DAGSTER_HOME is unset.
# `nextturn` uses the same settings under <data_dir>/dagster, so all of them share one history.
storage:
  sqlite:
    base_dir: data/dagster
# Progress and errors go to the event log; captured output would hold local paths.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
# File locks already keep builds apart, and a killed run would keep its place in a limited queue for ever.
run_queue:
  max_concurrent_runs: -1
  dequeue_interval_seconds: 1
telemetry:
  enabled: false
nux:
  enabled: false
