"""The jobs that schedules, sensors and `newsposts run` launch."""

import dagster as dg

from newsposts_dagster.runtime.instance import UNFINISHED

POLL = dg.define_asset_job(
    "poll",
    dg.AssetSelection.assets("raw_feed_items", "claimed_items", "near_duplicate_flags", "drafts", "review_requests"),
    description="Fetch, claim, flag, draft and ask for review. An older partition only finishes its own rows.",
)
COLLECT_DECISIONS = dg.define_asset_job(
    "collect_decisions",
    dg.AssetSelection.assets("decisions"),
    description="Read Slack once and time out what is overdue, as the sensor does all the time.",
)
PUBLISH = dg.define_asset_job(
    "publish",
    dg.AssetSelection.key_prefixes("posts"),
    description="Look up posts in doubt, and send those that are due, with any corrections and retractions.",
    tags={"dagster/priority": "10"},
)
COLLECT_METRICS = dg.define_asset_job(
    "collect_metrics",
    dg.AssetSelection.assets("post_metrics"),
    description="Read the engagement of the posts whose turn has come.",
    tags={"dagster/priority": "-10"},
)
AUDIT = dg.define_asset_job(
    "audit",
    dg.AssetSelection.assets("post_audit"),
    description="Compare the recent ledger with the platforms, and check each account.",
    tags={"dagster/priority": "-10"},
)


def unfinished_runs(instance: dg.DagsterInstance, job: str) -> list[dg.DagsterRun]:
    return list(instance.get_runs(dg.RunsFilter(job_name=job, statuses=UNFINISHED)))
