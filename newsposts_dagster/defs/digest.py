"""The daily digest: its two assets, their job, and the schedule that runs it."""

from datetime import date

import dagster as dg

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.newsrooms import MAIN
from newsposts_dagster.core.text import count
from newsposts_dagster.defs.jobs import RUNNING, asset_job, request
from newsposts_dagster.defs.reporting import StageReport
from newsposts_dagster.defs.resources import Stage, stage_asset
from newsposts_dagster.defs.scopes import Scopes
from newsposts_dagster.defs.ticks import Requests, launch, launch_scheduled, ticking
from newsposts_dagster.digest.checks import check_deliveries, check_summaries
from newsposts_dagster.digest.delivery import deliver_if_due, is_due
from newsposts_dagster.digest.summaries import summarise_day
from newsposts_dagster.reports.asset_tables import DELIVERIES, SUMMARIES
from newsposts_dagster.runtime.dagster.instance import unfinished_runs
from newsposts_dagster.runtime.dagster.names import prefixed
from newsposts_dagster.runtime.dagster.run_tags import CHORE_TAG
from newsposts_dagster.runtime.digest_sorter import DigestSorter
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.store import runs

DIGEST = "digest"
NONE_DUE = "No digest is due."


@stage_asset(
    SUMMARIES,
    "openai",
    partitions="daily",
    deps=["near_duplicate_flags"],
    checks=["citations", "grounding", "all_summarised"],
)
def trend_summaries(stage: Stage) -> StageReport:
    """The day's top stories, one row per event, summarised with cited key points. A rerun does what is missing."""
    day = date.fromisoformat(stage.context.partition_key)
    events = summarise_day(stage.db, stage.config, day, DigestSorter(stage.config))
    summary = f"{'Summarised' if stage.config.model else 'Listed'} {count(events, 'event')} of {day}."
    return StageReport(events, summary, check_summaries(stage.db, day))


@stage_asset(DELIVERIES, "email", partitions="daily", deps=["trend_summaries"], checks=["delivered"])
def daily_digest(stage: Stage) -> StageReport:
    """The stored digest, sent once to each recipient from `send_at` on the next day. Older days are never sent."""
    day = date.fromisoformat(stage.context.partition_key)
    done = deliver_if_due(stage.db, stage.config, day)
    return StageReport(done.sent, done.summary, check_deliveries(stage.db, day))


def _due_digests(instance: dg.DagsterInstance, name: str, scopes: Scopes) -> dict[str, Requests]:
    def visit(home: Home, db: Db) -> Requests:
        job, days, due = scopes[home.name].job(DIGEST), scopes[home.name].partitions["daily"], is_due(db, home.config)
        for key in [due and due.isoformat(), *runs.failed_partitions(db, "trend_summaries", "daily_digest")]:
            if key and days.has_partition_key(key) and not runs.is_backing_off(db, partition=key):
                if unfinished_runs(instance, db, job):
                    return "A digest is under way."
                return [request(home, db, {CHORE_TAG: DIGEST}, job_name=job, partition_key=key)]
        return []

    with ticking(name, scopes) as tick:
        return tick.each(visit)


def definitions(scopes: Scopes) -> dg.Definitions:
    scopes = {name: scope for name, scope in scopes.items() if scope.config.digest}
    others = {name: scope for name, scope in scopes.items() if name != MAIN}
    about = "Summarise one day's top stories, store the digest, and send it if its time has come."
    jobs = {
        name: asset_job(scope.job(DIGEST), map(scope.asset, ("trend_summaries", "daily_digest")), about)
        for name, scope in scopes.items()
    }

    def digest_schedule(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        """Looks every minute, so a digest that was due during downtime still goes. Reruns failed days with backoff."""
        return launch_scheduled(_due_digests(context.instance, "digest_schedule", {MAIN: scopes[MAIN]}), NONE_DUE)

    # A schedule has one job, and newsrooms in different time zones cannot share one.
    def digest_sensor(context: dg.SensorEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        """Launches each newsroom's digest when it is due, but main's, and reruns failed days with backoff."""
        return launch(_due_digests(context.instance, "digest_sensor", others), NONE_DUE)

    sensor = dg.sensor(
        name=prefixed("digest_sensor"),
        jobs=[jobs[name] for name in others],
        minimum_interval_seconds=55,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    return dg.Definitions(
        assets=[stage(scope) for scope in scopes.values() for stage in (trend_summaries, daily_digest)],
        jobs=list(jobs.values()),
        schedules=[
            dg.schedule("* * * * *", name=prefixed("digest_schedule"), job=jobs[MAIN], default_status=RUNNING)(
                digest_schedule
            )
        ]
        if MAIN in jobs
        else [],
        sensors=[sensor(digest_sensor)] if others else [],
    )
