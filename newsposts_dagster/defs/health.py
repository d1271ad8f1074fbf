"""The daily health report."""

import dagster as dg

from newsposts_dagster.core.text import count
from newsposts_dagster.defs.jobs import asset_job, daily_schedule
from newsposts_dagster.defs.posts import KEYS
from newsposts_dagster.defs.reporting import PREVIEW_ROWS, Results, markdown_table, materialised
from newsposts_dagster.defs.resources import Newsroom, stage_asset
from newsposts_dagster.reports.asset_tables import DAYS
from newsposts_dagster.reports.health import read_health
from newsposts_dagster.reports.sections import SECTIONS

REPORT = asset_job(
    "report_health", "health_report", description="Record the health figures, and what they say to fix.", priority=-10
)


@stage_asset(DAYS, deps=["decisions", *(["post_metrics"] if KEYS else [])])
def health_report(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """The last 14 days' figures and what to fix, as on the desk's Health page and in `newsposts report`."""
    with newsroom.stage(context) as stage:
        health = read_health(stage.db, stage.config, stage.config.named_sources)
        tables = {"fixes": markdown_table(["problem", "step"], [(fix.problem, fix.step) for fix in health.fixes])}
        for name, section in SECTIONS.items():
            tables[name] = markdown_table(list(section.shown.values()), health.cells(name, PREVIEW_ROWS))
        days = len(health.tables["days"])
        plotted = {name: figure for name, figure in health.totals.items() if figure is not None}
        summary = f"{count(len(health.fixes), 'thing')} to fix." if health.fixes else "Nothing stands out."
        yield materialised(
            {"dagster/row_count": days, "preview": tables.pop("days"), **plotted, **tables}, days, summary
        )


def definitions() -> dg.Definitions:
    daily = daily_schedule("health_schedule", REPORT, "45 5 * * *", "Records the health figures once a day.")
    return dg.Definitions(assets=[health_report], jobs=[REPORT], schedules=[daily])
