from newsposts_dagster.runtime.health.monitor import beat as beat
