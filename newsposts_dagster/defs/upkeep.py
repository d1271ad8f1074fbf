"""The daily job that keeps disk use level."""

import dagster as dg

from newsposts_dagster.core.clock import now
from newsposts_dagster.defs.jobs import daily_schedule
from newsposts_dagster.defs.resources import Newsroom
from newsposts_dagster.runtime.dagster.history import prune_runs
from newsposts_dagster.store.retention import prune
from newsposts_dagster.store.runs import record_success


@dg.op(name="prune")
def prune_op(context: dg.OpExecutionContext, newsroom: Newsroom) -> None:
    config, at = newsroom.home.config, now()
    with newsroom.home.store.connect() as db:
        runs = prune_runs(context.instance, db, context.run.run_id, config.retention, at)
        context.add_output_metadata({"runs": runs, **prune(db, config, at)})
        record_success(db, "prune", None)


@dg.job(executor_def=dg.in_process_executor)
def upkeep() -> None:
    """Delete this home's runs, article text and images that are older than `retention`."""
    prune_op()


def definitions() -> dg.Definitions:
    daily = daily_schedule("upkeep_schedule", upkeep, "40 3 * * *", "Prunes once a day.")
    return dg.Definitions(jobs=[upkeep], schedules=[daily])
