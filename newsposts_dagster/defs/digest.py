"""The daily digest: its two assets, their job, and the schedule that runs it."""

from datetime import date

import dagster as dg

from newsposts_dagster.core.text import count
from newsposts_dagster.defs.jobs import asset_job, request, unfinished_runs
from newsposts_dagster.defs.reporting import Results, Table, check_specs, materialised
from newsposts_dagster.defs.resources import GROUP, HOURLY, Newsroom
from newsposts_dagster.digest.checks import check_deliveries, check_summaries
from newsposts_dagster.digest.days import day_of
from newsposts_dagster.digest.delivery import deliver_if_due, is_due
from newsposts_dagster.digest.summaries import summarise_day
from newsposts_dagster.runtime.dagster.current_home import current_home
from newsposts_dagster.runtime.digest_sorter import DigestSorter
from newsposts_dagster.store import runs

_CONFIG = current_home().config
DAILY = dg.DailyPartitionsDefinition(
    start_date=day_of(_CONFIG, HOURLY.start).isoformat(), timezone=_CONFIG.timezone, end_offset=1
)

SUMMARIES = Table(
    "trend_summaries",
    "trend_summaries, LATERAL (SELECT inputs -> 0 ->> 'link' AS link) lead WHERE day = %(day)s AND place > 0",
    "place",
    {
        "place": "integer: 1 is the top story",
        "title": "text: The model's, or else the lead item's",
        "link": "text: The lead item",
        "summary": "text: The model's, or else the lead item's",
        "category": "text: Null unless the model summarised it",
        "key_points": "jsonb: Each with its text and the items that it cites",
        "confidence": "real: The model's own estimate, from 0 to 1",
        "summariser": "text: `headline`, or the model that answered",
        "needs_review": "boolean: The reply could not be used, or says what its items do not",
    },
)
DELIVERIES = Table(
    "digest_deliveries",
    "digest_deliveries WHERE day = %(day)s",
    "route, recipient",
    {
        "route": "text: `email` or `slack`",
        "recipient": "text: An address, or a channel",
        "state": "text: `sent`, `unsent`, `refused` or `uncertain`",
        "tried_at": "timestamptz: When the request left",
        "error": "text: Why it is not `sent`",
    },
)


@dg.asset(
    partitions_def=DAILY,
    # Dagster cannot map time windows between zones. The latest poll stands for all, since it finishes earlier hours.
    deps=[dg.AssetDep("near_duplicate_flags", partition_mapping=dg.LastPartitionMapping())],
    kinds={"openai", "postgres"},
    group_name=GROUP,
    metadata=SUMMARIES.definition,
    check_specs=check_specs("trend_summaries", "citations", "grounding", "all_summarised", partitions=DAILY),
)
def trend_summaries(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """The day's top stories, one row per event, summarised with cited key points. A rerun does what is missing."""
    with newsroom.stage(context) as stage:
        day = date.fromisoformat(context.partition_key)
        stage.rows = summarise_day(stage.db, stage.config, day, DigestSorter(stage.config))
        yield materialised(
            SUMMARIES.report(stage.db, {"day": day}),
            rows=stage.rows,
            summary=f"{'Summarised' if stage.config.model else 'Listed'} {count(stage.rows, 'event')} of {day}.",
            offenders=check_summaries(stage.db, day),
        )


@dg.asset(
    partitions_def=DAILY,
    deps=[trend_summaries],
    kinds={"email", "postgres"},
    group_name=GROUP,
    metadata=DELIVERIES.definition,
    check_specs=check_specs("daily_digest", "delivered", partitions=DAILY),
)
def daily_digest(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """The stored digest, sent once to each recipient from `send_at` on the next day. Older days are never sent."""
    with newsroom.stage(context) as stage:
        day = date.fromisoformat(context.partition_key)
        done = deliver_if_due(stage.db, stage.config, day)
        stage.rows = done.sent
        yield materialised(
            DELIVERIES.report(stage.db, {"day": day}),
            rows=stage.rows,
            summary=done.summary,
            offenders=check_deliveries(stage.db, day),
        )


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
        failed = db.execute(
            """SELECT DISTINCT partition_key FROM run_failures
               WHERE NOT recovered AND step IN ('trend_summaries', 'daily_digest') ORDER BY 1 DESC"""
        )
        due = is_due(db, home.config)
        for key in [due and due.isoformat(), *(row.partition_key for row in failed.fetchall())]:
            if key and DAILY.has_partition_key(key) and not runs.is_backing_off(db, partition=key):
                busy = unfinished_runs(context.instance, db, DIGEST.name)
                return dg.SkipReason("A digest is under way.") if busy else request(db, partition_key=key)
    return dg.SkipReason("No digest is due.")


def definitions() -> dg.Definitions:
    if _CONFIG.digest is None:
        return dg.Definitions()
    return dg.Definitions(assets=[trend_summaries, daily_digest], jobs=[DIGEST], schedules=[digest_schedule])
