"""The daily digest: its two assets, their job, and the schedule that runs it."""

from datetime import date

import dagster as dg

from newsposts_dagster.core.text import count
from newsposts_dagster.defs.jobs import asset_job, request
from newsposts_dagster.defs.reporting import StageReport
from newsposts_dagster.defs.resources import HOURLY, Newsroom, Stage, stage_asset
from newsposts_dagster.digest.checks import check_deliveries, check_summaries
from newsposts_dagster.digest.days import day_of
from newsposts_dagster.digest.delivery import deliver_if_due, is_due
from newsposts_dagster.digest.summaries import summarise_day
from newsposts_dagster.reports.asset_tables import DELIVERIES, SUMMARIES
from newsposts_dagster.runtime.dagster.instance import unfinished_runs
from newsposts_dagster.runtime.digest_sorter import DigestSorter
from newsposts_dagster.runtime.home import current_home
from newsposts_dagster.store import runs

_CONFIG = current_home().config
DAILY = dg.DailyPartitionsDefinition(
    start_date=day_of(_CONFIG, HOURLY.start).isoformat(), timezone=_CONFIG.timezone, end_offset=1
)


@stage_asset(
    SUMMARIES,
    "openai",
    partitions=DAILY,
    # Dagster cannot map time windows between zones. The latest poll stands for all, since it finishes earlier hours.
    deps=[dg.AssetDep("near_duplicate_flags", partition_mapping=dg.LastPartitionMapping())],
    checks=["citations", "grounding", "all_summarised"],
)
def trend_summaries(stage: Stage) -> StageReport:
    """The day's top stories, one row per event, summarised with cited key points. A rerun does what is missing."""
    day = date.fromisoformat(stage.context.partition_key)
    events = summarise_day(stage.db, stage.config, day, DigestSorter(stage.config))
    summary = f"{'Summarised' if stage.config.model else 'Listed'} {count(events, 'event')} of {day}."
    return StageReport(events, summary, check_summaries(stage.db, day))


@stage_asset(DELIVERIES, "email", partitions=DAILY, deps=["trend_summaries"], checks=["delivered"])
def daily_digest(stage: Stage) -> StageReport:
    """The stored digest, sent once to each recipient from `send_at` on the next day. Older days are never sent."""
    day = date.fromisoformat(stage.context.partition_key)
    done = deliver_if_due(stage.db, stage.config, day)
    return StageReport(done.sent, done.summary, check_deliveries(stage.db, day))


DIGEST = asset_job(
    "digest",
    "trend_summaries",
    "daily_digest",
    description="Summarise one day's top stories, store the digest, and send it if its time has come.",
)


@dg.schedule(cron_schedule="* * * * *", job=DIGEST, default_status=dg.DefaultScheduleStatus.RUNNING)
def digest_schedule(context: dg.ScheduleEvaluationContext, newsroom: Newsroom) -> dg.RunRequest | dg.SkipReason:
    """Looks every minute, so a digest that was due during downtime still goes. Reruns failed days with backoff."""
    home = newsroom.home
    with newsroom.tick("digest_schedule") as db:
        due = is_due(db, home.config)
        for key in [due and due.isoformat(), *runs.failed_partitions(db, "trend_summaries", "daily_digest")]:
            if key and DAILY.has_partition_key(key) and not runs.is_backing_off(db, partition=key):
                busy = unfinished_runs(context.instance, db, DIGEST.name)
                return dg.SkipReason("A digest is under way.") if busy else request(db, partition_key=key)
    return dg.SkipReason("No digest is due.")


def definitions() -> dg.Definitions:
    if _CONFIG.digest is None:
        return dg.Definitions()
    return dg.Definitions(assets=[trend_summaries, daily_digest], jobs=[DIGEST], schedules=[digest_schedule])
