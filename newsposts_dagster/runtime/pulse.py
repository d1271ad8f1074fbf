"""Whether the pipeline moves, for a monitor and for the supervisor."""

from datetime import timedelta

import psycopg

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.ingest.poll import any_source_due
from newsposts_dagster.runtime.home import Home

SENSOR_SILENCE = timedelta(minutes=2)
PATIENCE = timedelta(minutes=15)
HUNG_SECONDS = 150  # the daemon writes a heartbeat every 30 s

# Ids rise with time, and a tick that is STARTED may be hanging.
_SENSORS_TICK = """
    SELECT bool_or(timestamp > (now() - %s) AT TIME ZONE 'UTC') FROM (
        SELECT * FROM dagster.job_ticks ORDER BY id DESC LIMIT 50) AS latest
    WHERE type = 'SENSOR' AND status IN ('SKIPPED', 'SUCCESS')"""
_STEP_KEEPS_FAILING = """
    SELECT true FROM alerts
    WHERE cleared_at IS NULL AND NOT notice AND cause LIKE 'step %%' AND raised_at < now() - %s LIMIT 1"""


def _has(db: Db, table: str) -> bool:
    """Dagster's tables may be yet to come, or a home's dagster.yaml may keep them elsewhere."""
    return bool(scalar(db, "SELECT to_regclass(%s)", [f"dagster.{table}"]))


def daemon_hangs(db: Db) -> bool:
    query = """SELECT true FROM dagster.daemon_heartbeats
               WHERE daemon_type = 'SENSOR' AND timestamp > (now() - make_interval(secs => %s)) AT TIME ZONE 'UTC'"""
    return _has(db, "daemon_heartbeats") and not scalar(db, query, [HUNG_SECONDS])


def code_server_hangs(db: Db) -> bool:
    """Sensors were asked, and none has answered for long. Where a user has turned them all off, none is asked."""
    query = """SELECT true FROM dagster.job_ticks
               WHERE type = 'SENSOR' AND timestamp < (now() - make_interval(secs => %s)) AT TIME ZONE 'UTC'
                 AND id > (SELECT max(id) FROM dagster.job_ticks
                           WHERE type = 'SENSOR' AND status IN ('SKIPPED', 'SUCCESS'))
               ORDER BY id DESC LIMIT 1"""
    return _has(db, "job_ticks") and bool(scalar(db, query, [HUNG_SECONDS]))


def stalls(home: Home) -> list[str]:
    """They name no story, source or channel, so anyone may ask."""
    try:
        with home.store.connect() as db:
            return _stalls(db, home)
    except psycopg.Error:
        return ["the database does not answer"]


def _stalls(db: Db, home: Home) -> list[str]:
    ticking = _has(db, "job_ticks") and scalar(db, _SENSORS_TICK, [SENSOR_SILENCE])
    # A source that has never been polled is due at any time, so a config that has just gained one is not a stall.
    polled_lately = scalar(db, "SELECT max(polled_at) > now() - %s FROM sources", [PATIENCE])
    found = {
        "Dagster's sensors are not running": not ticking,
        "polls are overdue": not polled_lately and any_source_due(db, home.config, now() - PATIENCE),
        "a step keeps failing": scalar(db, _STEP_KEEPS_FAILING, [PATIENCE]),
    }
    return [stall for stall, present in found.items() if present]
