"""With several newsrooms, one run polls all their sources. Only those with news then need a run of their own."""

from collections.abc import Sequence

import dagster as dg

from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.core.database import Db, Run
from newsposts_dagster.defs.reporting import markdown_table
from newsposts_dagster.defs.resources import Newsroom, record_failure
from newsposts_dagster.runtime.dagster.names import prefixed
from newsposts_dagster.runtime.dagster.run_tags import HOME_TAG, LIVE_PRIORITY, POLL_TAG, PRIORITY_TAG, home_tag
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.runtime.polling import STEP, poll_together
from newsposts_dagster.runtime.rota import served
from newsposts_dagster.store import runs


class Wanted(dg.Config):
    newsrooms: list[str] | None = None  # all of them
    share: int = 0
    shares: int = 1


@dg.op(name=prefixed("read_sources"))
def read_sources(context: dg.OpExecutionContext, config: Wanted, newsposts: Newsroom) -> None:
    homes = [home for name, home in served(newsposts.home).items() if name in (config.newsrooms or [name])]
    run, failed = Run(context.run.run_id, partition_of(now()), True, config.share, config.shares), []

    def fail(home: Home, error: Exception) -> None:
        failed.append(home.name)
        record_failure(home, context.run, run, STEP, error)

    polled = poll_together(homes, run, fail, everything=context.run.tags.get(POLL_TAG) != "due") if homes else {}
    rows = [(name, each.entries, each.summary) for name, each in polled.items()]
    context.add_output_metadata({"polled": markdown_table(["newsroom", "new entries", "summary"], rows)})
    if failed:
        raise dg.Failure(f"The poll failed for {', '.join(failed)}. Each has an alert that says why.")


@dg.job(name=prefixed("poll_sources"), executor_def=dg.in_process_executor)
def poll_sources() -> None:
    """Poll every newsroom's sources, each feed once. A newsroom's own poll job then takes what is new."""
    read_sources()


def shared_requests(db: Db, homes: Sequence[Home], sources: str) -> list[dg.RunRequest]:
    shares = max((home.config.poll_runs for home in homes), default=0)
    tags = {HOME_TAG: home_tag(db), POLL_TAG: sources, PRIORITY_TAG: LIVE_PRIORITY}
    wanted = (Wanted(newsrooms=[home.name for home in homes], share=share, shares=shares) for share in range(shares))
    return [
        dg.RunRequest(job_name=poll_sources.name, tags=tags, run_config=dg.RunConfig(ops={read_sources.name: each}))
        for each in wanted
    ]


def has_yet_to_poll(run: dg.DagsterRun, db: Db) -> bool:
    """Whether this run of `poll_sources` is for the connection's newsroom, and has not got through it."""
    names = run.run_config.get("ops", {}).get(read_sources.name, {}).get("config", {}).get("newsrooms")  # type: ignore[attr-defined]
    return db.newsroom in (names or [db.newsroom]) and not runs.has_log(db, run.run_id)
