# Copy this into the home of `newsposts up` and of each `newsposts worker`. It hands every run to Celery, over Redis.
run_launcher:
  module: dagster_celery.launcher
  class: CeleryRunLauncher
  config:
    broker: {env: NEWSPOSTS_REDIS_URL}
    backend: {env: NEWSPOSTS_REDIS_URL}
    config_source:
      task_acks_late: true  # or a busy worker sits on a run that an idle one could take
      broker_connection_retry_on_startup: true
      broker_connection_max_retries: null

run_monitoring:
  enabled: true
  max_runtime_seconds: 3600
  start_timeout_seconds: 600  # a run counts as starting while it waits for a free worker
