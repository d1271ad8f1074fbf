"""The Dagster instance of a home. Run as a module, it prepares the instance for a new code server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import dagster as dg

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, advisory_lock, is_locked
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.text import explain
from newsposts_dagster.runtime.home import DAGSTER_FILE, DATABASE_URL

DEFINITIONS = "newsposts_dagster.definitions"

POLL_TAG = "newsposts/poll"  # makes a run live; `due` polls the sources that are due, `all` every one
SHARE_TAG = "newsposts/share"  # such as `2/3`, for the second of three runs that split a poll

SILENCE = timedelta(seconds=20)  # a run takes its lock just after its first event, and frees it just before its last

UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
UNFINISHED = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED, *UNDER_WAY]


@contextmanager
def open_instance(db: Db) -> Iterator[dg.DagsterInstance]:
    with advisory_lock(db, "dagster tables", wait=120):  # two first runs would both create them
        try:
            instance = dg.DagsterInstance.get()
        except dg.DagsterInvalidConfigError as error:
            raise BadUsage(f"Dagster refuses this home's {DAGSTER_FILE}: {explain(error)}") from None
    with instance:
        yield instance


def life_lock(run_id: str) -> str:
    """The advisory lock that a run's process holds, on whichever machine it is."""
    return f"run {run_id}"


def fail_abandoned_runs(instance: dg.DagsterInstance, db: Db, *, launcher_gone: bool = False) -> None:
    """A killed run stays STARTED, and would hold its place in the queue until its time limit."""
    statuses = UNDER_WAY if launcher_gone else [dg.DagsterRunStatus.STARTED]
    for run in instance.get_runs(dg.RunsFilter(statuses=statuses)):
        if is_locked(db, life_lock(run.run_id)):
            continue
        last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        if launcher_gone or all(event.timestamp < (now() - SILENCE).timestamp() for event in last):
            instance.report_run_failed(run, "Its process stopped before the run finished.")


if __name__ == "__main__":
    import psycopg

    try:
        with psycopg.connect(os.environ[DATABASE_URL], autocommit=True) as db, open_instance(db) as opened:
            fail_abandoned_runs(opened, db, launcher_gone=True)
    except BadUsage as fault:
        raise SystemExit(fault) from None  # `up` repeats the last line
