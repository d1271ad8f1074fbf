"""The home as a Dagster resource, and what every asset does around its own work."""

import functools
import inspect
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Self

import dagster as dg
from pydantic import PrivateAttr

from newsposts_dagster.config import Config
from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.core.database import Db, Run, advisory_lock
from newsposts_dagster.core.errors import NewspostsError
from newsposts_dagster.core.text import explain
from newsposts_dagster.defs.reporting import Results, StageReport, check_specs, table_schema
from newsposts_dagster.defs.scopes import Period, Scope
from newsposts_dagster.reports.asset_tables import AssetTable
from newsposts_dagster.runtime.dagster.instance import run_lock
from newsposts_dagster.runtime.dagster.names import POSTS, Names, plain_name, prefixed
from newsposts_dagster.runtime.dagster.run_tags import HOME_TAG, JOBS, NEWSROOM_TAG, POLL_TAG, SHARE_TAG, home_tag
from newsposts_dagster.runtime.home import DAGSTER_UI, Home, current_home
from newsposts_dagster.store import runs

REQUEST_TAKES = timedelta(minutes=2)  # at most, from a tick to its run

_stage_assets: set[str] = set()


def in_own_instance() -> bool:
    return Path(os.environ.get("DAGSTER_HOME", "")).resolve() == (current_home().store.folder / "dagster").resolve()


def own_assets(home: Home) -> dict[dg.AssetKey, str]:
    """Each with its newsroom."""
    return {
        key: name
        for name, config in home.config.all_newsrooms.items()
        for key in (*map(Names(name).asset, _stage_assets), *map(Names(name).post, config.channels))
    }


def is_own_job(name: str, home: Home) -> bool:
    plain = plain_name(name)
    return plain in JOBS and name in {prefixed(plain), *(Names(each).job(plain) for each in home.newsrooms)}


def _tags_of(run: dg.DagsterRun, home: Home, db: Db) -> dict[str, str]:
    """Where these definitions are merged with others, a run that holds assets of both is not ours, and gets none."""
    selected = {*(run.asset_selection or ()), *(check.asset_key for check in run.asset_check_selection or ())}
    owners = set(map(own_assets(home).get, selected))
    if is_own_job(run.job_name, home):
        owners = owners or {
            name for name in home.newsrooms if run.job_name == Names(name).job(plain_name(run.job_name))
        }
    elif not selected or None in owners:
        return {}
    alone = home.has_newsrooms and len(owners) == 1
    return {HOME_TAG: home_tag(db)} | ({NEWSROOM_TAG: str(*owners)} if alone else {})


def run_link(home: Home, run_id: str) -> str:
    ui = home.config.dagster_url or os.environ.get(DAGSTER_UI, "http://127.0.0.1:3000")
    return f"{ui.rstrip('/')}/runs/{run_id}"


def record_failure(home: Home, dagster_run: dg.DagsterRun, run: Run | None, step: str, error: Exception) -> None:
    """On a new connection, since the stage's own may be what failed."""
    run_id = dagster_run.run_id
    with home.store.connect() as db:
        facts = {"job": dagster_run.job_name, "step": step, "link": run_link(home, run_id)}
        runs.record_failure(db, run_id=run_id, run=run, error=explain(error, 600), **facts)


@dataclass
class Stage:
    """What an asset needs to call its stage function."""

    context: dg.AssetExecutionContext
    home: Home  # as the asset's newsroom sees it
    db: Db
    rows: int = 0  # what this run did, for `run_logs` and `newsposts run`

    @property
    def config(self) -> Config:
        return self.home.config

    @functools.cached_property
    def run(self) -> Run:
        """Live if it was made for the hour in which it was launched, or requested as a poll as that hour ended."""
        run, key = self.context.run, self.context.partition_key
        live = key == partition_of(now())
        if not live and (record := self.context.instance.get_run_record_by_id(run.run_id)):
            requested = POLL_TAG in run.tags and not run.parent_run_id  # a re-execution keeps the tags
            made = record.create_timestamp
            live = key == partition_of(made) or (requested and key == partition_of(made - REQUEST_TAKES))
        share, shares = map(int, run.tags.get(SHARE_TAG, "1/1").split()[0].split("/"))
        return Run(run.run_id, key, live, share - 1, shares)


class Newsroom(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The config and the Postgres database of the home that NEWSPOSTS_HOME names."""

    _kept: dict[str, Db] = PrivateAttr(default_factory=dict)  # by newsroom, the connection that the last stage left

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        if (run := context.run) is None:  # a sensor or a schedule
            yield self
            return
        with self.home.store.connect() as db, advisory_lock(db, run_lock(run.run_id), wait=10, whole_home=True):
            if context.instance and run.tags.get(HOME_TAG) != home_tag(db) and (tags := _tags_of(run, self.home, db)):
                context.instance.add_run_tags(run.run_id, tags)  # launched by hand, or a backfill
            try:
                yield self
            finally:
                self._close_kept()

    def _close_kept(self) -> None:
        while self._kept:
            self._kept.popitem()[1].close()

    @contextmanager
    def _connection(self, home: Home) -> Iterator[Db]:
        """A run's stages pass one on, since a new connection spends more on reading the catalog than a quiet stage."""
        db = self._kept.pop(home.name, None) or home.store.connect()
        self._close_kept()
        try:
            yield db
        except BaseException:
            db.close()
            raise
        self._kept[home.name] = db

    @property
    def home(self) -> Home:
        return current_home()

    @contextmanager
    def stage(self, context: dg.AssetExecutionContext, name: str) -> Iterator[Stage]:
        """Logs the stage in this newsroom, and turns its failure into an alert and a red partition."""
        home, step, began = self.home.newsroom(name), plain_name(context.op_def.name), time.perf_counter()
        with self._connection(home) as db:
            stage = Stage(context, home, db)
            run = stage.run if context.has_partition_key and context.assets_def.partitions_def else None
            try:
                yield stage
            except Exception as error:
                record_failure(home, context.run, run, step, error)
                if isinstance(error, NewspostsError):
                    raise dg.Failure(explain(error, 600)) from None
                raise
            if run:
                runs.log_stage(db, run, step, stage.rows, time.perf_counter() - began)
            runs.record_success(db, step, run.partition if run else None, live=bool(run and run.live))


StageAsset = Callable[[Scope], dg.AssetsDefinition]


def stage_asset(
    table: AssetTable,
    *kinds: str,
    deps: Sequence[str] = (),
    partitions: Period | None = None,
    checks: Sequence[str] = (),
) -> Callable[[Callable[[Stage], StageReport]], StageAsset]:
    """Turns a function that runs one stage into one that makes a newsroom's asset, with its name and description.

    In `deps`, `posts` stands for every channel's asset.
    """

    def define(work: Callable[[Stage], StageReport]) -> StageAsset:
        _stage_assets.add(work.__name__)

        def build(scope: Scope) -> dg.AssetsDefinition:
            key, periods = scope.asset(work.__name__), scope.partitions[partitions] if partitions else None

            @dg.asset(
                key=key,
                description=inspect.getdoc(work),
                deps=[found for dep in deps for found in _upstream(scope, dep, partitions)],
                partitions_def=periods,
                kinds={*kinds, "postgres"},
                group_name=scope.group,
                metadata=table_schema(table),
                check_specs=check_specs(key, *checks, partitions=periods),
            )
            def asset(context: dg.AssetExecutionContext, newsposts: Newsroom) -> Results:
                with newsposts.stage(context, scope.newsroom) as stage:
                    report = work(stage)
                    stage.rows = report.rows
                    yield report.result(stage.home, stage.db, table, context.partition_key if periods else None, key)

            return asset

        return build

    return define


def _upstream(scope: Scope, dep: str, partitions: Period | None) -> list[dg.AssetDep]:
    if dep == POSTS:
        return list(map(dg.AssetDep, scope.posts.values()))
    if dep == "post_metrics" and not scope.posts:
        return []
    if (partitions, dep) != ("daily", "near_duplicate_flags"):
        return [dg.AssetDep(scope.asset(dep))]
    if scope.partitions["daily"].timezone == scope.partitions["hourly"].timezone:
        mapping: dg.PartitionMapping = dg.TimeWindowPartitionMapping(allow_nonexistent_upstream_partitions=True)
    else:  # Dagster cannot map time windows between zones, so an hour leads to no day, rather than to all of them
        mapping = dg.SpecificPartitionsPartitionMapping([])
    return [dg.AssetDep(scope.asset(dep), partition_mapping=mapping)]
