"""The Dagster instance of a home. Run as a module, it prepares the instance for a new code server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import dagster as dg

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, advisory_lock, is_locked
from newsposts_dagster.runtime.home import DATABASE_URL

DEFINITIONS = "newsposts_dagster.definitions"

POLL_TAG = "newsposts/poll"  # makes a run live; `due` polls the sources that are due, `all` every one
COMMAND_TAG = "newsposts/command"  # the advisory lock held by the `newsposts run` that is executing it

UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
UNFINISHED = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED, *UNDER_WAY]


@contextmanager
def open_instance(db: Db) -> Iterator[dg.DagsterInstance]:
    with advisory_lock(db, "dagster tables", wait=120):  # two first runs would both create them
        instance = dg.DagsterInstance.get()
    with instance:
        yield instance


def fail_abandoned_runs(instance: dg.DagsterInstance, db: Db, *, launched_too: bool) -> None:
    """A killed run stays STARTED, and would hold its place in the queue until its time limit.

    A command's run is abandoned when its lock is free. A launched one is when the code server has gone.
    """
    for run in instance.get_runs(dg.RunsFilter(statuses=UNDER_WAY)):
        if not is_locked(db, run.tags[COMMAND_TAG]) if COMMAND_TAG in run.tags else launched_too:
            instance.report_run_failed(run, "Its process stopped before the run finished.")


def prune_runs(instance: dg.DagsterInstance, db: Db, retention: timedelta) -> int:
    """Delete the finished runs that began before the retention period, and count them."""
    finished = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
    old, deleted = dg.RunsFilter(created_before=now() - retention, statuses=finished), 0
    while run_ids := instance.get_run_ids(old, limit=500):
        # `delete_run` leaves a run's check results behind.
        db.execute("DELETE FROM dagster.asset_check_executions WHERE run_id = ANY(%s)", [list(run_ids)])
        for run_id in run_ids:
            instance.delete_run(run_id)
        deleted += len(run_ids)
    return deleted


if __name__ == "__main__":
    import psycopg

    with psycopg.connect(os.environ[DATABASE_URL], autocommit=True) as connection, open_instance(connection) as opened:
        fail_abandoned_runs(opened, connection, launched_too=True)
