"""The daily job that keeps disk use level."""

import dagster as dg

from newsposts_dagster.defs.resources import Newsroom
from newsposts_dagster.reports.retention import prune
from newsposts_dagster.runtime.instance import prune_runs


@dg.op(name="prune")
def prune_op(context: dg.OpExecutionContext, newsroom: Newsroom) -> None:
    home = newsroom.home
    with home.store.connect() as db:
        pruned = {"runs": prune_runs(context.instance, db, home.config.retention), **prune(db, home.config)}
    context.add_output_metadata(pruned)


@dg.job
def upkeep() -> None:
    """Delete Dagster's runs, article text and images that are older than `retention`."""
    prune_op()


def definitions() -> dg.Definitions:
    daily = dg.ScheduleDefinition(
        name="upkeep_schedule", job=upkeep, cron_schedule="40 3 * * *", default_status=dg.DefaultScheduleStatus.RUNNING
    )
    return dg.Definitions(jobs=[upkeep], schedules=[daily])
