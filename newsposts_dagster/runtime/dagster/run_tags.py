"""What marks a Dagster run as this home's. A name cannot: another team, or another home, may have a `poll` too."""

from newsposts_dagster.core.database import Db, scalar

HOME_TAG = "newsposts/home"
POLL_TAG = "newsposts/poll"  # makes a run live; `due` polls the sources that are due, `all` every one
SHARE_TAG = "newsposts/share"  # such as `2/3`, for the second of three runs that split a poll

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
    """The same on every worker. A copy of the database lies elsewhere, so it does not own the original's runs."""
    query = """SELECT left(encode(sha256(convert_to(concat_ws(' ', run_tag_seed,
                          (SELECT oid FROM pg_database WHERE datname = current_database()),
                          (SELECT setting FROM pg_settings WHERE name = 'data_directory')), 'UTF8')), 'hex'), 12)
               FROM install"""
    return str(scalar(db, query))
