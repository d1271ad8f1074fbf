"""The daily job that keeps disk use level."""

import dagster as dg

from newsposts_dagster.core.clock import now
from newsposts_dagster.defs.resources import Newsroom
from newsposts_dagster.reports.retention import prune
from newsposts_dagster.runtime.history import prune_history


@dg.op(name="prune")
def prune_op(context: dg.OpExecutionContext, newsroom: Newsroom) -> None:
    home, at = newsroom.home, now()
    with home.store.connect() as db:
        pruned = {"runs": prune_history(db, home.config.retention, at), **prune(db, home.config, at)}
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
