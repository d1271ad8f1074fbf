"""What launches polls: the schedule, and the sensors that notice failed or waiting work."""

from datetime import timedelta

import dagster as dg

from newsposts_dagster.config import Config
from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.core.database import Run, scalar
from newsposts_dagster.core.text import explain
from newsposts_dagster.defs.jobs import POLL, unfinished_runs
from newsposts_dagster.defs.resources import HOURLY, Newsroom
from newsposts_dagster.drafting.queue import MOST_FAILURES, drafting_wanted
from newsposts_dagster.ingest.poll import any_source_due
from newsposts_dagster.reports import runs
from newsposts_dagster.runtime.instance import POLL_TAG, SHARE_TAG, fail_abandoned_runs

BUSY = "A poll is under way."
LAST_STEPS = {"collect_decisions": "decisions", "publish": "posts", "digest": "daily_digest"}


Requests = list[dg.RunRequest] | dg.SkipReason


def _live_poll(config: Config, sources: str) -> Requests:
    hour, shares = partition_of(now()), config.poll_runs
    tags = ({POLL_TAG: sources, SHARE_TAG: f"{share + 1}/{shares}"} for share in range(shares))
    return [dg.RunRequest(partition_key=hour, tags=each) for each in tags]


@dg.schedule(cron_schedule="* * * * *", job=POLL, default_status=dg.DefaultScheduleStatus.RUNNING)
def poll_schedule(context: dg.ScheduleEvaluationContext, newsroom: Newsroom) -> Requests:
    """Looks every minute, and polls when a source's `poll_every` has passed."""
    home = newsroom.home
    with home.store.connect() as db:
        if not any_source_due(db, home.config):
            return dg.SkipReason("No source is due.")
        return dg.SkipReason(BUSY) if unfinished_runs(context.instance, POLL.name) else _live_poll(home.config, "due")


@dg.sensor(job=POLL, minimum_interval_seconds=8, default_status=dg.DefaultSensorStatus.RUNNING)
def recovery_sensor(context: dg.SensorEvaluationContext, newsroom: Newsroom) -> Requests:
    """Reruns failed and stuck partitions with backoff, and starts a poll for work that should not wait."""
    home, hour = newsroom.home, partition_of(now())
    config = home.config
    with home.store.connect() as db:
        fail_abandoned_runs(context.instance, db)
        asked = scalar(db, "SELECT poll_wanted FROM install")
        too_often_for_cron = any(config.interval(source) < timedelta(minutes=1) for source in config.sources)
        waiting = drafting_wanted(db, config.review, config.zone) or (too_often_for_cron and any_source_due(db, config))
        # Only hours: the digest's days have a schedule of their own.
        broken = [key for key in runs.partitions_to_recover(db, MOST_FAILURES) if key.endswith(":00")]
        live = hour in broken or (waiting and not runs.is_backing_off(db, partition=hour))
        if not (asked or live or broken):
            return dg.SkipReason("Nothing is stuck.")
        if unfinished_runs(context.instance, POLL.name):
            return dg.SkipReason(BUSY)
        if asked:
            db.execute("UPDATE install SET poll_wanted = false")
            return _live_poll(config, "all")
        # Older partitions go first: each needs one run, whereas there may always be a reason for a live one.
        for key in broken:
            if key != hour and HOURLY.has_partition_key(key):
                return [dg.RunRequest(partition_key=key)]
        return _live_poll(config, "due") if live else dg.SkipReason("The stuck rows are from before `since`.")


@dg.run_failure_sensor(minimum_interval_seconds=15, default_status=dg.DefaultSensorStatus.RUNNING)
def failure_sensor(context: dg.RunFailureSensorContext, newsroom: Newsroom) -> None:
    """Alerts on a run that died without a word. A stage that fails raises its own alert."""
    run, key = context.dagster_run, context.partition_key
    stats = context.instance.get_run_step_stats(run.run_id)
    unfinished = (stat.step_key for stat in stats if stat.status is None or stat.status.value != "SUCCESS")
    with newsroom.home.store.connect() as db:
        runs.record_failure(
            db,
            run_id=run.run_id,
            run=Run(run.run_id, key, POLL_TAG in run.tags) if key else None,
            job=run.job_name,
            step=next(unfinished, LAST_STEPS.get(run.job_name, "review_requests")),
            error=explain(context.failure_event.message),
            link=newsroom.run_link(run.run_id),
        )
