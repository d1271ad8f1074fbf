"""Prunes Dagster's tables. Its own `delete_run` can stop halfway, and leaves check results behind."""

from datetime import datetime, timedelta

from newsposts_dagster.core.database import Db
from newsposts_dagster.runtime.instance import POLL_TAG

EVERY_POLL_KEPT = timedelta(days=2)  # after that, an hour keeps its last good poll and its failures
BATCH = 200

_SPENT_RUNS = """
    SELECT run_id FROM dagster.runs WHERE status IN ('SUCCESS', 'FAILURE', 'CANCELED') AND create_timestamp < %(old)s
    UNION
    SELECT run_id FROM (
        SELECT run_id, create_timestamp, row_number() OVER (PARTITION BY partition ORDER BY r.id DESC) AS place
        FROM dagster.runs r JOIN dagster.run_tags t USING (run_id)
        WHERE t.key = %(poll)s AND status = 'SUCCESS') AS polls
    WHERE place > 1 AND create_timestamp < %(thinned)s"""
_DELETE_EVENTS = """
    WITH gone AS (DELETE FROM dagster.event_logs WHERE {} RETURNING id)
    DELETE FROM dagster.asset_event_tags WHERE event_id IN (SELECT id FROM gone)"""
_WITH_RUNS = (
    _DELETE_EVENTS.format("run_id = ANY(%s)"),
    "DELETE FROM dagster.asset_check_executions WHERE run_id = ANY(%s)",
    "DELETE FROM dagster.runs WHERE run_id = ANY(%s)",
)
_AFTER_RUNS = (
    _DELETE_EVENTS.format("run_id = '' AND timestamp < %(old)s"),  # what sensors report belongs to no run
    # Dagster purges only finished ticks, of the sensors and schedules that still exist.
    "DELETE FROM dagster.job_ticks WHERE timestamp < %(old)s",
    "DELETE FROM dagster.bulk_actions WHERE timestamp < %(old)s AND status ~ '^(COMPLETED|FAILED|CANCELED)'",
    # Left alone, this cache would keep a partition red whose later, good run was pruned before anyone looked.
    "UPDATE dagster.asset_keys SET cached_status_data = NULL",
)


def prune_history(db: Db, retention: timedelta, at: datetime) -> int:
    """Returns how many runs were deleted."""
    params = {"old": at - retention, "thinned": at - EVERY_POLL_KEPT, "poll": POLL_TAG}
    spent = [row.run_id for row in db.execute(_SPENT_RUNS, params)]
    for start in range(0, len(spent), BATCH):
        with db.transaction():
            for statement in _WITH_RUNS:
                db.execute(statement, [spent[start : start + BATCH]])
    for statement in _AFTER_RUNS:
        db.execute(statement, params)
    return len(spent)
