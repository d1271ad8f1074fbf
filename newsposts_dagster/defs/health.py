"""The daily health report."""

import dagster as dg

from newsposts_dagster.core.text import count
from newsposts_dagster.defs.jobs import asset_job, daily_schedule
from newsposts_dagster.defs.posts import KEYS
from newsposts_dagster.defs.reporting import PREVIEW_ROWS, Results, Table, markdown_table, materialised
from newsposts_dagster.defs.resources import GROUP, Newsroom
from newsposts_dagster.reports.health import read_health
from newsposts_dagster.reports.sections import SECTIONS

DAYS = Table(
    "health_days",
    "health_days WHERE day IS NOT NULL",
    "day DESC",
    {
        "day": "date: One of the last 14",
        "approved": "bigint: Stories that an editor approved",
        "rejected": "bigint: Stories that an editor rejected",
        "timed_out": "bigint: Stories that nobody decided, and that were not posted",
        "lapsed": "bigint: Stories that nobody decided, and that were released with a label",
        "posts": "bigint: Posts published",
        "calls": "bigint: Model calls",
        "cost_usd": "numeric: Their cost; null if that of any is unknown",
        "usd_per_post": "numeric: That cost over the posts",
    },
)
REPORT = asset_job(
    "report_health", "health_report", description="Record the health figures, and what they say to fix.", priority=-10
)


@dg.asset(
    deps=["decisions", *(["post_metrics"] if KEYS else [])],
    kinds={"postgres"},
    group_name=GROUP,
    metadata=DAYS.definition,
)
def health_report(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """The last 14 days' figures and what to fix, as on the desk's Health page and in `newsposts report`."""
    with newsroom.stage(context) as stage:
        health = read_health(stage.db, stage.config, stage.config.named_sources)
        tables = {
            "fixes": markdown_table(["problem", "step"], [(fix.problem, fix.step) for fix in health.fixes]),
            **{
                name: markdown_table(list(section.shown.values()), health.cells(name, PREVIEW_ROWS))
                for name, section in SECTIONS.items()
            },
        }
        days = len(health.tables["days"])
        plotted = {name: figure for name, figure in health.totals.items() if figure is not None}
        yield materialised(
            {"dagster/row_count": days, "preview": tables.pop("days"), **plotted, **tables},
            rows=days,
            summary=f"{count(len(health.fixes), 'thing')} to fix." if health.fixes else "Nothing stands out.",
        )


def definitions() -> dg.Definitions:
    daily = daily_schedule("health_schedule", REPORT, "45 5 * * *", "Records the health figures once a day.")
    return dg.Definitions(assets=[health_report], jobs=[REPORT], schedules=[daily])
