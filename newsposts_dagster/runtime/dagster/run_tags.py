"""The tags of Dagster runs. A tag marks a run as this home's, since another team or home may have a job `poll` too."""

from newsposts_dagster.core.database import Db, in_newsroom
from newsposts_dagster.core.newsrooms import MAIN

HOME_TAG = "newsposts/home"
POLL_TAG = "newsposts/poll"  # makes a run live; it polls the sources that are `due`, or `all`, or `none`
NEWSROOM_TAG = "newsposts/newsroom"  # only where there are several
BEGAN_TAG = "newsposts/began"  # when a poll of several newsrooms began, by the database's clock
CHORE_TAG = "newsposts/chore"  # dagster.yaml limits how many such runs go at once
SHARE_TAG = "newsposts/share"  # such as `2/3`, for the second of three runs that split a poll
WOKEN_TAG = "newsposts/woken"  # what `up` started it for, ahead of the sensor or schedule that the run is listed under

# Dagster's own.
BACKFILL_TAG = "dagster/backfill"
PARTITION_TAG = "dagster/partition"
PRIORITY_TAG = "dagster/priority"
SCHEDULE_TAG = "dagster/schedule_name"
SENSOR_TAG = "dagster/sensor_name"

ROWS_THIS_RUN = "rows_this_run"  # a materialisation's metadata; Dagster's row count is what the partition holds

LIVE_PRIORITY = "5"  # ahead of a backfill's queue, and behind publishing

# Each job as main names it, and the step whose success clears the alert about a run that died outside any step.
JOBS = {
    "poll": "review_requests",
    "poll_sources": "raw_feed_items",
    "collect_decisions": "decisions",
    "publish": "posts",
    "digest": "daily_digest",
    "collect_metrics": "post_metrics",
    "check_articles": "article_checks",
    "audit": "post_audit",
    "report_health": "health_report",
    "upkeep": "prune",
}


def home_tag(db: Db) -> str:
    """The same for every worker and newsroom. A copy of the database gets another, and so does not own these runs."""
    query = """SELECT left(encode(sha256(convert_to(concat_ws(' ', run_tag_seed,
                          (SELECT oid FROM pg_database WHERE datname = current_database()),
                          (SELECT setting FROM pg_settings WHERE name = 'data_directory')), 'UTF8')), 'hex'), 12)
               FROM install"""
    with in_newsroom(db, MAIN):
        return db.one(str, query)
