"""What launches polls: the schedule, and the sensors that notice failed or waiting work."""

from datetime import timedelta

import dagster as dg

from newsposts_dagster.config import Config
from newsposts_dagster.core.clock import now, parse_time, partition_of
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import count
from newsposts_dagster.defs.jobs import POLL, request
from newsposts_dagster.defs.resources import HOURLY, Newsroom, in_own_instance
from newsposts_dagster.drafting.queue import drafting_wanted
from newsposts_dagster.ingest.poll import any_source_due
from newsposts_dagster.runtime.dagster.instance import (
    fail_abandoned_runs,
    is_live_poll,
    own_runs,
    record_dead_run,
    unfinished_runs,
)
from newsposts_dagster.runtime.dagster.run_tags import JOBS, POLL_TAG, PRIORITY_TAG, SHARE_TAG
from newsposts_dagster.store import runs

BUSY = dg.SkipReason("A poll is under way.")
LIVE_PRIORITY = "5"  # ahead of a backfill's queue, and behind publishing
MOST_DRAFTING = 3  # polls that only wait for the model, and so hold up no other
DRAFTING_AFTER = timedelta(seconds=10)  # since its last stage ended, a poll counts as one of those
FAILURE_OVERLAP = timedelta(minutes=5)  # Dagster's database has a clock of its own

Requests = list[dg.RunRequest] | dg.SkipReason


def _live_poll(instance: dg.DagsterInstance, db: Db, config: Config, sources: str) -> Requests:
    """Only another live poll holds one up. Runs of older hours fetch nothing, and lease the rows that they take."""
    live = [run for run in unfinished_runs(instance, db, POLL.name) if is_live_poll(run)]
    drafting = runs.count_past_stage(db, [run.run_id for run in live], "near_duplicate_flags", DRAFTING_AFTER)
    if len(live) > min(drafting, MOST_DRAFTING):
        return BUSY
    hour, shares, taken = partition_of(now()), config.poll_runs, {run.tags.get(SHARE_TAG) for run in live}
    requests = []
    for number in range(shares):
        share = f"{number + 1}/{shares}"
        while share in taken:  # Dagster runs one at a time for each value of this tag
            share += " +"
        tags = {POLL_TAG: sources, SHARE_TAG: share, PRIORITY_TAG: LIVE_PRIORITY}
        requests.append(request(db, tags, partition_key=hour))
    return requests


@dg.schedule(cron_schedule="* * * * *", job=POLL, default_status=dg.DefaultScheduleStatus.RUNNING)
def poll_schedule(context: dg.ScheduleEvaluationContext, newsroom: Newsroom) -> Requests:
    """Looks every minute, and polls when a source's `poll_every` has passed."""
    config = newsroom.home.config
    with newsroom.tick("poll_schedule") as db:
        if not any_source_due(db, config):
            return dg.SkipReason("No source is due.")
        return _live_poll(context.instance, db, config, "due")


@dg.sensor(job=POLL, minimum_interval_seconds=8, default_status=dg.DefaultSensorStatus.RUNNING)
def recovery_sensor(context: dg.SensorEvaluationContext, newsroom: Newsroom) -> Requests:
    """Reruns failed and stuck partitions with backoff, and starts a poll for work that should not wait."""
    config, instance, hour = newsroom.home.config, context.instance, partition_of(now())
    with newsroom.tick("recovery_sensor") as db:
        started = (record.dagster_run for record in own_runs(instance, db, [dg.DagsterRunStatus.STARTED]))
        # Under a host's executor, a backfill holds no lock between its steps.
        fail_abandoned_runs(instance, db, (run for run in started if run.job_name in JOBS or in_own_instance()))
        asked = runs.is_poll_wanted(db)
        too_often_for_cron = any(config.interval(source) < timedelta(minutes=1) for source in config.sources)
        waiting = drafting_wanted(db, config.review, config.zone) or (too_often_for_cron and any_source_due(db, config))
        # Only hours: the digest's days have a schedule of their own.
        broken = [key for key in runs.partitions_to_recover(db) if key.endswith(":00")]
        live = hour in broken or (waiting and not runs.is_backing_off(db, partition=hour))
        if not (asked or live or broken):
            return dg.SkipReason("Nothing is stuck.")
        if asked:
            if (requests := _live_poll(instance, db, config, "all")) is not BUSY:
                runs.set_poll_wanted(db, False)
            return requests
        # Older partitions go first: each needs one run, whereas there may always be a reason for a live one.
        older = [key for key in broken if key != hour and HOURLY.has_partition_key(key)]
        if older and not unfinished_runs(instance, db, POLL.name):
            return [request(db, partition_key=older[0])]
        if live:
            return _live_poll(instance, db, config, "due")
        return BUSY if older else dg.SkipReason("The stuck rows are from before `since`.")


# Not a `run_failure_sensor`: that takes every run of its code location, and writes into the log of each.
@dg.sensor(minimum_interval_seconds=15, default_status=dg.DefaultSensorStatus.RUNNING)
def failure_sensor(context: dg.SensorEvaluationContext, newsroom: Newsroom) -> dg.SensorResult:
    """Alerts on a run that died before it could record why. A stage that fails raises its own alert."""
    at, died = now(), 0
    since = (parse_time(context.cursor) or at) - FAILURE_OVERLAP
    with newsroom.tick("failure_sensor") as db:
        for record in own_runs(context.instance, db, [dg.DagsterRunStatus.FAILURE], updated_after=since):
            if not runs.has_failure(db, (run := record.dagster_run).run_id):
                record_dead_run(context.instance, db, run, newsroom.run_link(run.run_id))
                died += 1
    return dg.SensorResult(skip_reason=f"{count(died, 'run')} died and recorded no reason.", cursor=at.isoformat())
