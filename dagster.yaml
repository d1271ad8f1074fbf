# The Dagster instance, which newsposts writes into data/dagster. Each top-level key of a dagster.yaml in the home
# replaces the one here, and `null` removes it.
run_storage:
  module: newsposts_dagster.runtime.dagster.storage
  class: Runs
  config: {postgres_url: {env: NEWSPOSTS_DAGSTER_URL}}

event_log_storage:
  module: newsposts_dagster.runtime.dagster.storage
  class: Events
  config: {postgres_url: {env: NEWSPOSTS_DAGSTER_URL}}

schedule_storage:
  module: newsposts_dagster.runtime.dagster.storage
  class: Ticks
  config: {postgres_url: {env: NEWSPOSTS_DAGSTER_URL}}

run_coordinator:
  module: dagster.core.run_coordinator
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 1
    max_concurrent_runs: 32
    # Polls, backfills and chores leave room for publishing, however many newsrooms there are.
    tag_concurrency_limits:
      - {key: newsposts/share, value: {applyLimitPerUniqueValue: true}, limit: 1}
      - {key: newsposts/share, limit: 20}
      - {key: newsposts/chore, value: {applyLimitPerUniqueValue: true}, limit: 2}
      - {key: dagster/backfill, limit: 1}

run_monitoring:
  enabled: true
  max_runtime_seconds: 3600
  # A run that the daemon took from the queue just before it died holds up the next one until then.
  start_timeout_seconds: 60
  poll_interval_seconds: 20

compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

retention:
  schedule:
    purge_after_days: {skipped: 1, failure: 30, success: 30}
  sensor:
    purge_after_days: {skipped: 1, failure: 30, success: 30}

telemetry:
  enabled: false

nux:
  enabled: false
