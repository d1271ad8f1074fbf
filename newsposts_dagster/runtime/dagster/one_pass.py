"""`newsposts run`: each Dagster job once, in this process."""

import importlib
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial
from multiprocessing.process import BaseProcess

import dagster as dg

from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.core.database import is_locked
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.digest.delivery import is_due
from newsposts_dagster.review.passes import tell_editors
from newsposts_dagster.runtime.dagster.instance import DEFINITIONS, open_instance
from newsposts_dagster.runtime.dagster.names import Names, plain_name
from newsposts_dagster.runtime.dagster.run_tags import BEGAN_TAG, POLL_TAG, ROWS_THIS_RUN
from newsposts_dagster.runtime.health.automation import UP_LOCK, expect_no_ticks, has_started, sensors_are_running
from newsposts_dagster.runtime.health.monitor import announce, observe
from newsposts_dagster.runtime.home import Home, current_home
from newsposts_dagster.runtime.polling import database_time
from newsposts_dagster.runtime.rota import served
from newsposts_dagster.runtime.startup import POLL_IMPORTS
from newsposts_dagster.store.alerts import notices_since
from newsposts_dagster.store.article_watch import articles_due

AT_ONCE = 4  # newsrooms
# In order. One that serves every newsroom is listed with the asset to select from it.
_JOBS = {
    "poll": None,
    "check_articles": "article_checks",
    "collect_decisions": "decisions",
    "publish": None,
    "digest": None,
}
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class StageTiming:
    name: str
    seconds: float
    rows: int


@dataclass
class PassResult:
    """Of one newsroom."""

    newsroom: str
    stages: list[StageTiming] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def add(self, result: dg.ExecuteInProcessResult) -> None:
        seconds = {e.step_key: e.step_success_data.duration_ms / 1000 for e in result.get_step_success_events()}
        for event in result.get_asset_materialization_events():
            made = event.step_materialization_data.materialization
            facts = {name: value.value for name, value in made.metadata.items()}
            name = Names(self.newsroom).plain_asset(made.asset_key)
            self.stages.append(
                StageTiming(name, round(seconds.get(event.step_key, 0), 3), int(str(facts.get(ROWS_THIS_RUN, 0))))
            )
            if facts.get("summary"):
                self.notes.append(str(facts["summary"]))
        for event in result.get_step_failure_events():
            failure = event.step_failure_data
            cause = failure.user_failure_data.description if failure.user_failure_data else failure.error_display_string
            self.failures.append(f"{plain_name(str(event.step_key))} failed: {cause}")


def run_once(home: Home) -> Sequence[PassResult]:
    """Newsrooms run side by side, so that one's slow model or platform keeps no other's posts waiting."""
    os.environ.update(home.main.environment())
    _jobs()
    with home.main.store.connect() as db:
        if has_started(db) and not sensors_are_running(db) and not is_locked(db, UP_LOCK):
            expect_no_ticks(db)  # Dagster no longer drives this home
        one, newsrooms = partial(_run_newsroom, database_time(db)), list(served(home))
    if len(newsrooms) < 2:
        return list(map(one, newsrooms))
    # Not threads: each Dagster run configures logging, and two that do so at once deadlock.
    start = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool = ProcessPoolExecutor(min(AT_ONCE, len(newsrooms)), start, _end_with_parent)
    try:
        return list(pool.map(one, newsrooms))
    except BrokenProcessPool:
        raise Outage("the pass was killed, perhaps for want of memory; nothing is lost, so run it again") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    def wait(parent: BaseProcess) -> None:
        parent.join()
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=wait, args=[multiprocessing.parent_process()], daemon=True).start()


@cache
def _jobs() -> Mapping[str, dg.JobDefinition]:
    logging.getLogger("dagster").setLevel(logging.CRITICAL)
    defs: dg.Definitions = importlib.import_module(DEFINITIONS).defs
    for module in POLL_IMPORTS:  # so that a stage's seconds are its own work, as they are under `up`
        importlib.import_module(module)
    return {job.name: defs.resolve_job_def(job.name) for job in defs.jobs or () if plain_name(job.name) in _JOBS}


def _run_newsroom(began: datetime, newsroom: str) -> PassResult:
    """A job that fails does not stop the next: approved posts still go out while the model is down."""
    home, jobs = current_home().newsroom(newsroom), _jobs()
    done, names = PassResult(newsroom), Names(newsroom)
    with home.store.connect() as db, open_instance(db) as instance:
        observe(db, home)
        day = home.config.digest and is_due(db, home.config)
        partitions = {"poll": partition_of(now()), "digest": day.isoformat() if day else ""}
        for name, asset in _JOBS.items():
            job, key = jobs.get(name if asset else names.job(name)), partitions.get(name)
            if job is None or (asset and names.asset(asset) not in job.asset_layer.executable_asset_keys):
                continue
            if job.partitions_def and not (key and job.partitions_def.has_partition_key(key)):
                continue  # no digest is due, or a new home has no yesterday
            if name == "check_articles" and not articles_due(db, everything=True):
                continue
            result = job.execute_in_process(
                run_config=_QUIET,
                instance=instance,
                partition_key=key,
                asset_selection=[names.asset(asset)] if asset and home.has_newsrooms else None,
                tags={POLL_TAG: "all", BEGAN_TAG: began.isoformat()} if name == "poll" else {},
                raise_on_error=False,
            )
            done.add(result)
        announce(db, home)
        with suppress(Outage):  # the messages stay queued, and the next pass reports a Slack that is still down
            tell_editors(db, home.config)
        done.notes += notices_since(db, began)
    return done
