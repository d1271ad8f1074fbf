"""Whether the pipeline moves. The answer names no story, source or channel, so anyone may ask."""

from datetime import timedelta

import psycopg

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.ingest.poll import any_source_due
from newsposts_dagster.runtime.home import Home

SENSOR_SILENCE = timedelta(minutes=2)
PATIENCE = timedelta(minutes=15)

# Ids rise with time, and a tick that is STARTED may be hanging.
_SENSORS_TICK = """
    SELECT bool_or(timestamp > (now() - %s) AT TIME ZONE 'UTC') FROM (
        SELECT * FROM dagster.job_ticks ORDER BY id DESC LIMIT 50) AS latest
    WHERE type = 'SENSOR' AND status IN ('SKIPPED', 'SUCCESS')"""
_STEP_KEEPS_FAILING = """
    SELECT true FROM alerts
    WHERE cleared_at IS NULL AND NOT notice AND cause LIKE 'step %%' AND raised_at < now() - %s LIMIT 1"""


def stalls(home: Home) -> list[str]:
    try:
        with home.store.connect() as db:
            return _stalls(db, home)
    except psycopg.Error:
        return ["the database does not answer"]


def _stalls(db: Db, home: Home) -> list[str]:
    ticking = scalar(db, "SELECT to_regclass('dagster.job_ticks')") and scalar(db, _SENSORS_TICK, [SENSOR_SILENCE])
    # A source that has never been polled is due at any time, so a config that has just gained one is not a stall.
    polled_lately = scalar(db, "SELECT max(polled_at) > now() - %s FROM sources", [PATIENCE])
    found = {
        "Dagster's sensors are not running": not ticking,
        "polls are overdue": not polled_lately and any_source_due(db, home.config, now() - PATIENCE),
        "a step keeps failing": scalar(db, _STEP_KEEPS_FAILING, [PATIENCE]),
    }
    return [stall for stall, present in found.items() if present]
