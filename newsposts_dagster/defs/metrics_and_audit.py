"""The assets that read published posts back: their engagement, and the daily audit."""

import dagster as dg

from newsposts_dagster.core.text import count
from newsposts_dagster.defs.jobs import AUDIT, COLLECT_METRICS, daily_schedule, request
from newsposts_dagster.defs.posts import KEYS
from newsposts_dagster.defs.reporting import StageReport
from newsposts_dagster.defs.resources import Newsroom, Stage, stage_asset
from newsposts_dagster.publishing.audit import audit
from newsposts_dagster.publishing.metrics import channels_to_measure, collect_metrics
from newsposts_dagster.publishing.read_back import ReadBack
from newsposts_dagster.reports.asset_tables import AUDITED, METRICS
from newsposts_dagster.runtime.dagster.instance import unfinished_runs


def _report(readings: dict[str, ReadBack]) -> StageReport:
    lines = []
    for name, each in readings.items():
        parts = [f"read {count(each.read, 'post')}", *each.findings[:10], each.problem]
        lines.append(f"{name}: {'; '.join(filter(None, parts))}.")
    return StageReport(sum(each.read for each in readings.values()), " ".join(lines))


@stage_asset(METRICS, deps=list(KEYS.values()))
def post_metrics(stage: Stage) -> StageReport:
    """Each post's engagement, read 1 hour, 6 hours, and 1, 3, 7 and 30 days after it went out."""
    return _report(collect_metrics(stage.home.store, stage.config))


@stage_asset(AUDITED, deps=list(KEYS.values()))
def post_audit(stage: Stage) -> StageReport:
    """The last week's posts as the platforms have them. One that is gone or changed goes to a person."""
    return _report(audit(stage.home.store, stage.config))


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
