"""The home as a Dagster resource, and what every asset, sensor and schedule does around its own work."""

import functools
import inspect
import os
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

import dagster as dg

from newsposts_dagster.channels.settings import asset_name
from newsposts_dagster.config import Config
from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.core.database import Db, Run, advisory_lock
from newsposts_dagster.core.errors import NewspostsError
from newsposts_dagster.core.text import explain
from newsposts_dagster.defs.reporting import Results, StageReport, check_specs, table_schema
from newsposts_dagster.reports.asset_tables import AssetTable
from newsposts_dagster.runtime.dagster.instance import run_lock
from newsposts_dagster.runtime.dagster.run_tags import HOME_TAG, JOBS, POLL_TAG, SHARE_TAG, home_tag
from newsposts_dagster.runtime.health.automation import record_tick
from newsposts_dagster.runtime.home import DAGSTER_UI, Home, current_home
from newsposts_dagster.store import runs

warnings.simplefilter("ignore", dg.PreviewWarning)  # partitioned checks; the Dagster version is pinned


def _first_hour() -> datetime:
    home = current_home()
    if (since := home.config.since) is None:
        with home.store.connect() as db:
            since = runs.first_run_day(db)
    return datetime.combine(min(since, now().date()), datetime.min.time())


_stage_assets: set[dg.AssetKey] = set()
GROUP = "newsposts"
HOURLY = dg.HourlyPartitionsDefinition(start_date=_first_hour(), end_offset=1)


def in_own_instance() -> bool:
    return Path(os.environ.get("DAGSTER_HOME", "")).resolve() == (current_home().store.folder / "dagster").resolve()


def post_keys() -> dict[str, dg.AssetKey]:
    return {name: dg.AssetKey(["posts", asset_name(name)]) for name in current_home().config.channels}


def own_assets() -> set[dg.AssetKey]:
    return {*_stage_assets, *post_keys().values()}


def _all_ours(run: dg.DagsterRun) -> bool:
    """Where these definitions are merged with others, a run that holds assets of both is not ours."""
    if run.job_name in JOBS:
        return True
    selected = {*(run.asset_selection or ()), *(check.asset_key for check in run.asset_check_selection or ())}
    return bool(selected) and selected <= own_assets()


@dataclass
class Stage:
    """What an asset needs to call its stage function."""

    context: dg.AssetExecutionContext
    home: Home
    db: Db
    rows: int = 0  # what this run did, for `run_logs` and `newsposts run`

    @property
    def config(self) -> Config:
        return self.home.config

    @functools.cached_property
    def run(self) -> Run:
        """Live if it was requested as a poll, or made for the hour in which it was launched."""
        run, key = self.context.run, self.context.partition_key
        record = None if POLL_TAG in run.tags else self.context.instance.get_run_record_by_id(run.run_id)
        live = record is None or key == partition_of(record.create_timestamp)
        share, shares = map(int, run.tags.get(SHARE_TAG, "1/1").split()[0].split("/"))
        return Run(run.run_id, key, live, share - 1, shares)


class Newsroom(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The config and the Postgres database of the home that NEWSPOSTS_HOME names."""

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        if context.run is None:  # a sensor or a schedule
            yield self
            return
        with self.home.store.connect() as db, advisory_lock(db, run_lock(context.run.run_id), wait=10):
            if context.instance and context.run.tags.get(HOME_TAG) != (tag := home_tag(db)) and _all_ours(context.run):
                context.instance.add_run_tags(context.run.run_id, {HOME_TAG: tag})  # launched by hand, or a backfill
            yield self

    @contextmanager
    def tick(self, name: str) -> Iterator[Db]:
        """Connects for a sensor or schedule, and records its tick unless it fails, which counts as silence."""
        with self.home.store.connect() as db:
            yield db
            record_tick(db, name)

    @property
    def home(self) -> Home:
        return current_home()

    def run_link(self, run_id: str) -> str:
        ui = self.home.config.dagster_url or os.environ.get(DAGSTER_UI, "http://127.0.0.1:3000")
        return f"{ui.rstrip('/')}/runs/{run_id}"

    @contextmanager
    def stage(self, context: dg.AssetExecutionContext) -> Iterator[Stage]:
        """Logs the stage, and turns its failure into an alert and a red partition."""
        home, step, began = self.home, context.op_def.name, time.perf_counter()
        with home.store.connect() as db:
            stage = Stage(context, home, db)
            run = stage.run if context.has_partition_key else None
            try:
                yield stage
            except Exception as error:
                run_id = context.run.run_id
                with home.store.connect() as fresh:
                    facts = {"job": context.job_name, "step": step, "link": self.run_link(run_id)}
                    runs.record_failure(fresh, run_id=run_id, run=run, error=explain(error, 600), **facts)
                if isinstance(error, NewspostsError):
                    raise dg.Failure(explain(error, 600)) from None
                raise
            if run:
                runs.log_stage(db, run, step, stage.rows, time.perf_counter() - began)
            runs.record_success(db, step, run.partition if run else None, live=bool(run and run.live))


def stage_asset(
    table: AssetTable,
    *kinds: str,
    deps: Sequence[str | dg.AssetKey | dg.AssetDep] = (),
    partitions: dg.PartitionsDefinition[str] | None = None,
    checks: Sequence[str] = (),
) -> Callable[[Callable[[Stage], StageReport]], dg.AssetsDefinition]:
    """Makes an asset of a function that runs one stage. The function gives the asset its name and description."""

    def define(work: Callable[[Stage], StageReport]) -> dg.AssetsDefinition:
        @dg.asset(
            name=work.__name__,
            description=inspect.getdoc(work),
            deps=deps,
            partitions_def=partitions,
            kinds={*kinds, "postgres"},
            group_name=GROUP,
            metadata=table_schema(table),
            check_specs=check_specs(work.__name__, *checks, partitions=partitions),
        )
        def asset(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
            with newsroom.stage(context) as stage:
                report = work(stage)
                stage.rows = report.rows
                yield report.result(
                    stage.db, table, context.partition_key if context.has_partition_key else None, asset.key
                )

        _stage_assets.add(asset.key)
        return asset

    return define
