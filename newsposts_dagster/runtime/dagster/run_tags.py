"""The tags of Dagster runs. A tag marks a run as this home's, since another team or home may have a job `poll` too."""

from newsposts_dagster.core.database import Db

HOME_TAG = "newsposts/home"
POLL_TAG = "newsposts/poll"  # makes a run live; `due` polls the sources that are due, `all` every one
SHARE_TAG = "newsposts/share"  # such as `2/3`, for the second of three runs that split a poll

# Dagster's own.
BACKFILL_TAG = "dagster/backfill"
PARTITION_TAG = "dagster/partition"
PRIORITY_TAG = "dagster/priority"
SENSOR_TAG = "dagster/sensor_name"

# Each job, and the step whose success clears the alert about a run that died outside any step.
JOBS = {
    "poll": "review_requests",
    "collect_decisions": "decisions",
    "publish": "posts",
    "digest": "daily_digest",
    "collect_metrics": "post_metrics",
    "audit": "post_audit",
    "report_health": "health_report",
    "upkeep": "prune",
}


def home_tag(db: Db) -> str:
    """The same on every worker. A copy of the database gets another, so it does not own the original's runs."""
    query = """SELECT left(encode(sha256(convert_to(concat_ws(' ', run_tag_seed,
                          (SELECT oid FROM pg_database WHERE datname = current_database()),
                          (SELECT setting FROM pg_settings WHERE name = 'data_directory')), 'UTF8')), 'hex'), 12)
               FROM install"""
    return db.one(str, query)
