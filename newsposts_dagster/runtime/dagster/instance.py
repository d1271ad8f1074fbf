"""The Dagster instance of a home. Run as a module, it prepares the instance for a new code server."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import dagster as dg
from dagster._core.scheduler.instigation import InstigatorStatus

from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.core.database import Db, Run, advisory_lock, is_locked
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.newsrooms import MAIN
from newsposts_dagster.core.text import explain
from newsposts_dagster.runtime.dagster.names import plain_name
from newsposts_dagster.runtime.dagster.run_tags import (
    BACKFILL_TAG,
    HOME_TAG,
    JOBS,
    NEWSROOM_TAG,
    PARTITION_TAG,
    POLL_TAG,
    WOKEN_TAG,
    home_tag,
)
from newsposts_dagster.runtime.dagster.tables import own_run_ids, uses_own_tables
from newsposts_dagster.runtime.home import DAGSTER_FILE, current_home
from newsposts_dagster.store.runs import record_failure

DEFINITIONS = "newsposts_dagster.definitions"

# A run takes its lock just after its first event and frees it just before its last, so a free lock is not proof.
QUIET_FOR = timedelta(seconds=20)

UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
UNFINISHED = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED, *UNDER_WAY]
FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


@contextmanager
def open_instance(db: Db) -> Iterator[dg.DagsterInstance]:
    with advisory_lock(db, "dagster tables", wait=120, whole_home=True):  # two first runs would both create them
        try:
            instance = dg.DagsterInstance.get()
        except dg.DagsterInvalidConfigError as error:
            raise BadUsage(f"Dagster refuses this home's {DAGSTER_FILE}: {explain(error)}") from None
    with instance:
        yield instance


def run_lock(run_id: str) -> str:
    """The advisory lock that a run's process holds, on whichever machine it is."""
    return f"run {run_id}"


def is_live_poll(run: dg.DagsterRun) -> bool:
    return POLL_TAG in run.tags


def own_runs(
    instance: dg.DagsterInstance, db: Db, statuses: Sequence[dg.DagsterRunStatus], **filters: Any
) -> Sequence[dg.RunRecord]:
    """Newest first. Every query of the instance's runs goes through this, since the instance may be shared."""
    return instance.get_run_records(dg.RunsFilter(statuses=statuses, tags={HOME_TAG: home_tag(db)}, **filters))


def unfinished_records(instance: dg.DagsterInstance, db: Db, job: str) -> list[dg.RunRecord]:
    """This connection's newsroom's, without those of a backfill: it may take hours, and no live run waits for it."""
    tagged = ((record, record.dagster_run.tags) for record in own_runs(instance, db, UNFINISHED, job_name=job))
    return [
        record for record, tags in tagged if BACKFILL_TAG not in tags and tags.get(NEWSROOM_TAG, MAIN) == db.newsroom
    ]


def unfinished_runs(instance: dg.DagsterInstance, db: Db, job: str) -> list[dg.DagsterRun]:
    return [record.dagster_run for record in unfinished_records(instance, db, job)]


def is_stopped(instance: dg.DagsterInstance, location: str | None, automation: str) -> bool:
    """Whether someone has switched off this sensor or schedule of this code location."""
    return any(
        state.instigator_name == automation and location in (None, state.origin.location_name)
        for state in instance.all_instigator_state(instigator_statuses={InstigatorStatus.STOPPED})
    )


def fail_abandoned_runs(
    instance: dg.DagsterInstance, db: Db, runs: Iterable[dg.DagsterRun], *, launcher_gone: bool = False
) -> None:
    """A killed run stays STARTED, and would hold its place in the queue until its time limit."""
    for run in runs:
        if is_locked(db, run_lock(run.run_id), whole_home=True):
            continue
        last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        if launcher_gone or all(event.timestamp < (now() - QUIET_FOR).timestamp() for event in last):
            instance.report_run_failed(run, "Its process stopped before the run finished.")


def record_dead_run(instance: dg.DagsterInstance, db: Db, run: dg.DagsterRun, link: str) -> None:
    """Records the failure of a run that could not record its own, such as one that was killed."""
    key, stats = run.tags.get(PARTITION_TAG), instance.get_run_step_stats(run.run_id)
    unfinished = [plain_name(s.step_key) for s in stats if s.status is None or s.status.value != "SUCCESS"]
    if plain_name(run.job_name) == "poll_sources":  # so that each newsroom tries again in a run of its own
        key, unfinished = partition_of(now()), []
    ends = instance.get_records_for_run(run.run_id, of_type=dg.DagsterEventType.RUN_FAILURE).records
    events = (record.event_log_entry.dagster_event for record in ends)
    record_failure(
        db,
        run_id=run.run_id,
        run=Run(run.run_id, key, is_live_poll(run)) if key else None,
        job=run.job_name,
        step=next(iter(unfinished), JOBS.get(plain_name(run.job_name), JOBS["poll"])),
        error=explain(next((event.message for event in events if event), "no reason was recorded")),
        link=link,
    )


def _prepare() -> None:
    home = current_home()
    with home.store.connect() as db, open_instance(db) as instance:
        left = {record.dagster_run.run_id for record in own_runs(instance, db, UNDER_WAY)}
        unstarted = (record.dagster_run for record in own_runs(instance, db, [dg.DagsterRunStatus.NOT_STARTED]))
        left.update(run.run_id for run in unstarted if WOKEN_TAG in run.tags)
        if uses_own_tables(home):
            left.update(own_run_ids(db, [status.value for status in UNDER_WAY]))
        fail_abandoned_runs(instance, db, filter(None, map(instance.get_run_by_id, left)), launcher_gone=True)


if __name__ == "__main__":
    try:
        _prepare()
    except BadUsage as fault:
        raise SystemExit(fault) from None  # `up` repeats the last line
