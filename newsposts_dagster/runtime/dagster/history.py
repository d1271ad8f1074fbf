"""Prunes this home's history in Dagster, and nobody else's."""

from datetime import datetime, timedelta

import dagster as dg

from newsposts_dagster.core.database import Db
from newsposts_dagster.runtime.dagster.instance import FINISHED, is_live_poll, own_runs
from newsposts_dagster.runtime.dagster.run_tags import PARTITION_TAG
from newsposts_dagster.runtime.dagster.tables import IS_OWN_RUN, OWN_AUTOMATIONS, holds_run, ownership

EVERY_POLL_KEPT = timedelta(days=2)  # after that, an hour keeps its last good poll and its failures
BATCH = 200

_EXPIRED_RUNS = f"""
    SELECT run_id FROM dagster.runs r
    WHERE status IN ('SUCCESS', 'FAILURE', 'CANCELED') AND create_timestamp < %(old)s AND {IS_OWN_RUN}
    UNION
    SELECT run_id FROM (
        SELECT run_id, create_timestamp,
               row_number() OVER (PARTITION BY pipeline_name, partition ORDER BY r.id DESC) AS place
        FROM dagster.runs r JOIN dagster.run_tags live USING (run_id)
        WHERE live.key = %(poll)s AND status = 'SUCCESS' AND {IS_OWN_RUN}) AS polls
    WHERE place > 1 AND create_timestamp < %(thinned)s"""
# Left alone, an asset's cache would keep a partition red whose later, good run was pruned before anyone looked.
_DELETE_EVENTS = """
    WITH gone AS (DELETE FROM dagster.event_logs WHERE {} RETURNING id, asset_key),
         tags AS (DELETE FROM dagster.asset_event_tags WHERE event_id IN (SELECT id FROM gone)),
         checks AS (DELETE FROM dagster.asset_check_executions
                    WHERE run_id = '' AND evaluation_event_storage_id IN (SELECT id FROM gone))
    UPDATE dagster.asset_keys SET cached_status_data = NULL WHERE asset_key IN (SELECT asset_key FROM gone)"""
_WITH_RUNS = (
    _DELETE_EVENTS.format("run_id = ANY(%(runs)s)"),
    "DELETE FROM dagster.asset_check_executions WHERE run_id = ANY(%(runs)s)",
    """DELETE FROM dagster.bulk_actions WHERE status ~ '^(COMPLETED|FAILED|CANCELED)'
         AND key IN (SELECT backfill_id FROM dagster.runs WHERE run_id = ANY(%(runs)s))
         AND NOT EXISTS (SELECT FROM dagster.runs WHERE backfill_id = key AND run_id <> ALL(%(runs)s))""",
    "DELETE FROM dagster.runs WHERE run_id = ANY(%(runs)s)",
)
_AFTER_RUNS = (
    # What sensors report belongs to no run. It carries the home's tag, unless it is from an earlier release.
    _DELETE_EVENTS.format(
        """run_id = '' AND timestamp < %(old)s AND CASE WHEN strpos(event, %(home_key)s) > 0
           THEN strpos(event, %(home)s) > 0 ELSE asset_key = '["decisions"]' END"""
    ),
    # Dagster purges only finished ticks.
    f"""DELETE FROM dagster.job_ticks
        WHERE timestamp < %(old)s AND selector_id IN (SELECT selector_id FROM ({OWN_AUTOMATIONS}) AS ours)""",
)


def prune_runs(instance: dg.DagsterInstance, db: Db, this_run: str, retention: timedelta, at: datetime) -> int:
    """Returns how many runs were deleted."""
    return prune_history(db, retention, at) if holds_run(db, this_run) else _prune_as_guest(instance, db, retention, at)


def prune_history(db: Db, retention: timedelta, at: datetime) -> int:
    """In the home's own tables. Dagster's `delete_run` can stop halfway, and leaves check results behind."""
    params = {**ownership(db), "old": at - retention, "thinned": at - EVERY_POLL_KEPT}
    expired = db.all(str, _EXPIRED_RUNS, params)
    for start in range(0, len(expired), BATCH):
        with db.transaction():
            for statement in _WITH_RUNS:
                db.execute(statement, {"runs": expired[start : start + BATCH]})
    for statement in _AFTER_RUNS:
        db.execute(statement, params)
    return len(expired)


def _prune_as_guest(instance: dg.DagsterInstance, db: Db, retention: timedelta, at: datetime) -> int:
    """The same runs, through public calls. Ticks are left to the instance's own `retention`."""
    expired, polled = [], set()
    for record in own_runs(instance, db, FINISHED):
        run, age = record.dagster_run, at - record.create_timestamp
        hour = (run.job_name, run.tags.get(PARTITION_TAG)) if is_live_poll(run) and run.is_success else None
        if age > retention or (hour in polled and age > EVERY_POLL_KEPT):
            expired.append(run.run_id)
        if hour:
            polled.add(hour)
    for run_id in expired:
        instance.delete_run(run_id)
    return len(expired)
