"""The daily job that keeps disk use level."""

from collections import Counter

import dagster as dg

from newsposts_dagster.core.clock import now
from newsposts_dagster.defs.jobs import RUNNING
from newsposts_dagster.defs.resources import Newsroom, record_failure
from newsposts_dagster.defs.scopes import Scopes
from newsposts_dagster.defs.ticks import ticking
from newsposts_dagster.ingest.shared_feeds import prune_copies
from newsposts_dagster.runtime.dagster.history import prune_runs
from newsposts_dagster.runtime.dagster.names import prefixed
from newsposts_dagster.runtime.dagster.run_tags import HOME_TAG, home_tag
from newsposts_dagster.runtime.rota import served
from newsposts_dagster.store.retention import prune
from newsposts_dagster.store.runs import record_success


@dg.op(name=prefixed("prune"))
def prune_op(context: dg.OpExecutionContext, newsposts: Newsroom) -> None:
    main, at, pruned, errors = newsposts.home, now(), Counter[str](), []
    for home in served(main).values():
        try:
            with home.store.connect() as db:
                pruned.update(prune(db, home.config, at))
                record_success(db, "prune", None)
        except Exception as error:  # the other newsrooms are pruned all the same
            record_failure(home, context.run, None, "prune", error)
            errors.append(error)
    with main.store.connect() as db:
        prune_copies(db)
        runs = prune_runs(context.instance, db, context.run.run_id, main.config.retention, at)
    if errors:
        raise errors[0]
    context.add_output_metadata({"runs": runs, **pruned})


@dg.job(name=prefixed("upkeep"), executor_def=dg.in_process_executor)
def upkeep() -> None:
    """Delete this home's runs, article text and images that are older than `retention`."""
    prune_op()


def definitions(scopes: Scopes) -> dg.Definitions:
    @dg.schedule("40 3 * * *", name=prefixed("upkeep_schedule"), job=upkeep, default_status=RUNNING)
    def upkeep_schedule() -> dg.RunRequest:
        """Prunes once a day."""
        with ticking("upkeep_schedule", scopes) as tick:
            return dg.RunRequest(tags={HOME_TAG: home_tag(tick.db)})

    return dg.Definitions(jobs=[upkeep], schedules=[upkeep_schedule])
