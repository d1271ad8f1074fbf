"""The Dagster instance of a home. Run as a module, it prepares the instance for a new code server."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import dagster as dg

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, advisory_lock, is_locked
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.text import explain
from newsposts_dagster.runtime.dagster.run_tags import HOME_TAG, POLL_TAG, home_tag
from newsposts_dagster.runtime.dagster.tables import own_run_ids, uses_own_tables
from newsposts_dagster.runtime.home import DAGSTER_FILE, home_from_environment

DEFINITIONS = "newsposts_dagster.definitions"

SILENCE = timedelta(seconds=20)  # a run takes its lock just after its first event, and frees it just before its last

UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
UNFINISHED = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED, *UNDER_WAY]
FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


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


def is_live_poll(run: dg.DagsterRun) -> bool:
    return POLL_TAG in run.tags


def own_runs(
    instance: dg.DagsterInstance, db: Db, statuses: Sequence[dg.DagsterRunStatus], **filters: Any
) -> Sequence[dg.RunRecord]:
    """Newest first. Every look at the instance's runs goes through this, since it may hold anyone's."""
    return instance.get_run_records(dg.RunsFilter(statuses=statuses, tags={HOME_TAG: home_tag(db)}, **filters))


def fail_abandoned_runs(
    instance: dg.DagsterInstance, db: Db, runs: Iterable[dg.DagsterRun], *, launcher_gone: bool = False
) -> None:
    """A killed run stays STARTED, and would hold its place in the queue until its time limit."""
    for run in runs:
        if is_locked(db, life_lock(run.run_id)):
            continue
        last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        if launcher_gone or all(event.timestamp < (now() - SILENCE).timestamp() for event in last):
            instance.report_run_failed(run, "Its process stopped before the run finished.")


def _prepare() -> None:
    home = home_from_environment()
    with home.store.connect() as db, open_instance(db) as instance:
        left = {record.dagster_run.run_id for record in own_runs(instance, db, UNDER_WAY)}
        if uses_own_tables(home):
            left.update(own_run_ids(db, [status.value for status in UNDER_WAY]))
        fail_abandoned_runs(instance, db, filter(None, map(instance.get_run_by_id, left)), launcher_gone=True)


if __name__ == "__main__":
    try:
        _prepare()
    except BadUsage as fault:
        raise SystemExit(fault) from None  # `up` repeats the last line
