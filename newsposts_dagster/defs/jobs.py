"""The jobs that schedules, sensors and `newsposts run` launch."""

from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg

from newsposts_dagster.core.database import Db
from newsposts_dagster.defs.resources import Newsroom, post_keys
from newsposts_dagster.runtime.dagster.run_tags import HOME_TAG, PRIORITY_TAG, home_tag

ALL_PROBLEMS = dg.AssetCheckKey(dg.AssetKey("health_report"), "no_problems")


def asset_job(
    name: str, *assets: dg.AssetKey | str, description: str, priority: int = 0, checks: Sequence[dg.AssetCheckKey] = ()
) -> Any:
    """Always in one process, whatever the default executor: that is five times quicker, and holds the run's lock."""
    return dg.define_asset_job(
        name,
        dg.AssetSelection.assets(*assets) | dg.AssetSelection.checks(*checks),
        description=description,
        tags={PRIORITY_TAG: str(priority)} if priority else None,
        executor_def=dg.in_process_executor,
    )


POLL = asset_job(
    "poll",
    *("raw_feed_items", "claimed_items", "near_duplicate_flags", "drafts", "review_requests"),
    description="Fetch, claim, flag, draft and ask for review. An older partition only finishes its own rows.",
)
COLLECT_DECISIONS = asset_job(
    "collect_decisions",
    "decisions",
    description="Read Slack once and time out what is overdue, as the sensor does all the time.",
)
PUBLISH = asset_job(
    "publish",
    *post_keys().values(),
    description="Look up posts in doubt, and send those that are due, with any corrections and retractions.",
    priority=10,
    checks=[ALL_PROBLEMS],  # `newsposts run` has no sensor to keep it current
)
COLLECT_METRICS = asset_job(
    "collect_metrics", "post_metrics", description="Read the engagement of the posts whose turn has come.", priority=-10
)
AUDIT = asset_job(
    "audit",
    "post_audit",
    description="Compare the recent ledger with the platforms, and check each account.",
    priority=-10,
)


def request(db: Db, tags: Mapping[str, str] | None = None, **options: Any) -> dg.RunRequest:
    """Tagged, so that the run is known to be this home's while it is still queued."""
    return dg.RunRequest(tags={HOME_TAG: home_tag(db), **(tags or {})}, **options)


def daily_schedule(name: str, job: Any, cron: str, description: str) -> dg.ScheduleDefinition:
    @dg.schedule(cron, name=name, job=job, description=description, default_status=dg.DefaultScheduleStatus.RUNNING)
    def daily(newsroom: Newsroom) -> dg.RunRequest:
        with newsroom.tick(name) as db:
            return request(db)

    return daily
