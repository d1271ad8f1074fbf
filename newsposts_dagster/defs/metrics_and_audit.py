"""What watches published posts: their engagement, and the daily audit."""

import dagster as dg

from newsposts_dagster.core.text import count
from newsposts_dagster.defs.jobs import AUDIT, COLLECT_METRICS, daily_schedule, request, unfinished_runs
from newsposts_dagster.defs.posts import KEYS
from newsposts_dagster.defs.reporting import Results, Table, materialised
from newsposts_dagster.defs.resources import GROUP, Newsroom
from newsposts_dagster.publishing.audit import audit
from newsposts_dagster.publishing.metrics import FIGURES, channels_to_measure, collect_metrics
from newsposts_dagster.publishing.read_back import ReadBack

_POST = {
    "item_hash": "text: The story; any unique prefix works in `newsposts why`",
    "channel": "text: The channel's name in the config",
    "url": "text: The live post",
}
METRICS = Table(
    "post_metrics",
    "post_metrics LEFT JOIN publish_log ON id = post_id",
    "collected_at DESC",
    {
        **_POST,
        "collected_at": "timestamptz: When it was read",
        **dict.fromkeys(FIGURES, "bigint: The total so far; null where the platform does not say"),
    },
)
AUDITED = Table(
    "post_reads",
    "post_reads LEFT JOIN publish_log ON id = post_id WHERE purpose = 'audit'",
    "tried_at DESC",
    {
        **_POST,
        "state": "post_state: Its state in the ledger",
        "result": "text: `as approved`, `changed`, `gone`, or why it could not be read",
        "tried_at": "timestamptz: When it was last audited",
    },
)


def _report(table: dict[str, object], readings: dict[str, ReadBack]) -> dg.MaterializeResult[None]:
    lines = []
    for name, each in readings.items():
        news = [f"read {count(each.read, 'post')}", *each.findings[:10], each.problem]
        lines.append(f"{name}: {'; '.join(filter(None, news))}.")
    return materialised(table, rows=sum(each.read for each in readings.values()), summary=" ".join(lines))


@dg.asset(deps=list(KEYS.values()), kinds={"postgres"}, group_name=GROUP, metadata=METRICS.definition)
def post_metrics(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """Each post's engagement, read 1 hour, 6 hours, and 1, 3, 7 and 30 days after it went out."""
    with newsroom.stage(context) as stage:
        readings = collect_metrics(stage.home.store, stage.config)
        yield _report(METRICS.report(stage.db, {}), readings)


@dg.asset(deps=list(KEYS.values()), kinds={"postgres"}, group_name=GROUP, metadata=AUDITED.definition)
def post_audit(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """The last week's posts as the platforms have them. One that is gone or changed goes to a person."""
    with newsroom.stage(context) as stage:
        readings = audit(stage.home.store, stage.config)
        yield _report(AUDITED.report(stage.db, {}), readings)


@dg.schedule(cron_schedule="7-59/15 * * * *", job=COLLECT_METRICS, default_status=dg.DefaultScheduleStatus.RUNNING)
def metrics_schedule(context: dg.ScheduleEvaluationContext, newsroom: Newsroom) -> dg.RunRequest | dg.SkipReason:
    """Looks every quarter of an hour, and runs when a post is due a reading."""
    with newsroom.tick("metrics_schedule") as db:
        if not channels_to_measure(db, newsroom.home.config):
            return dg.SkipReason("No post is due a reading.")
        busy = unfinished_runs(context.instance, db, COLLECT_METRICS.name)
        return dg.SkipReason("A collection is under way.") if busy else request(db)


def definitions() -> dg.Definitions:
    if not KEYS:
        return dg.Definitions()
    daily = daily_schedule("audit_schedule", AUDIT, "15 5 * * *", "Audits the ledger once a day.")
    return dg.Definitions(
        assets=[post_metrics, post_audit], jobs=[COLLECT_METRICS, AUDIT], schedules=[metrics_schedule, daily]
    )
