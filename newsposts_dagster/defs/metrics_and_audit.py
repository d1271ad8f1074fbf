"""The assets that read published posts back: their engagement, their articles, and the daily audit."""

import dagster as dg

from newsposts_dagster.core.text import count
from newsposts_dagster.defs.jobs import chore
from newsposts_dagster.defs.reporting import StageReport
from newsposts_dagster.defs.resources import Stage, stage_asset
from newsposts_dagster.defs.scopes import Scopes
from newsposts_dagster.publishing.article_watch import watch_articles
from newsposts_dagster.publishing.audit import audit
from newsposts_dagster.publishing.metrics import channels_to_measure, collect_metrics
from newsposts_dagster.publishing.read_back import ReadBack
from newsposts_dagster.reports.asset_tables import AUDITED, METRICS, WATCHED
from newsposts_dagster.runtime.dagster.run_tags import CHORE_TAG
from newsposts_dagster.store.article_watch import articles_due


def _report(readings: dict[str, ReadBack]) -> StageReport:
    lines = []
    for name, each in readings.items():
        parts = [f"read {count(each.read, 'post')}", *each.findings[:10], each.problem]
        lines.append(f"{name}: {'; '.join(filter(None, parts))}.")
    return StageReport(sum(each.read for each in readings.values()), " ".join(lines))


@stage_asset(METRICS, deps=["posts"])
def post_metrics(stage: Stage) -> StageReport:
    """Each post's engagement, read 1 hour, 6 hours, and 1, 3, 7 and 30 days after it went out."""
    return _report(collect_metrics(stage.home.store, stage.config))


@stage_asset(AUDITED, deps=["posts"])
def post_audit(stage: Stage) -> StageReport:
    """The last week's posts as the platforms have them. One that is gone or changed goes to a person."""
    return _report(audit(stage.home.store, stage.config))


@stage_asset(WATCHED, deps=["posts"])
def article_checks(stage: Stage) -> StageReport:
    """The pages of the last two days' posts. Editors are told of a new headline, a correction or a lost page."""
    done = watch_articles(stage.db, stage.config, everything=CHORE_TAG not in stage.context.run.tags)
    return StageReport(done.checked, done.summary)


def definitions(scopes: Scopes) -> dg.Definitions:
    posting = {name: scope for name, scope in scopes.items() if scope.posts}
    return dg.Definitions.merge(
        chore(
            posting,
            post_metrics,
            job=("collect_metrics", "Read the engagement of the posts whose turn has come."),
            schedule=("metrics_schedule", "Looks every quarter of an hour, and runs when a post is due a reading."),
            cron="7-59/15 * * * *",
            due=lambda home, db: channels_to_measure(db, home.config),
        ),
        chore(
            posting,
            article_checks,
            job=("check_articles", "Compare the pages of recent posts with what they said when they were drafted."),
            schedule=("articles_schedule", "Looks every quarter of an hour, and runs when a page is due a check."),
            cron="11-59/15 * * * *",
            due=lambda _, db: articles_due(db),
        ),
        chore(
            posting,
            post_audit,
            job=("audit", "Compare the recent ledger with the platforms, and check each account."),
            schedule=("audit_schedule", "Audits the ledger once a day."),
            cron="15 5 * * *",
        ),
    )
