"""How jobs are defined and requested. A newsroom has its own poll, publish and digest; a chore is one job for all."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import dagster as dg

from newsposts_dagster.core.database import Db
from newsposts_dagster.defs.resources import StageAsset
from newsposts_dagster.defs.scopes import Scopes
from newsposts_dagster.defs.ticks import Requests, launch_scheduled, ticking
from newsposts_dagster.runtime.dagster.instance import unfinished_runs
from newsposts_dagster.runtime.dagster.names import prefixed
from newsposts_dagster.runtime.dagster.run_tags import CHORE_TAG, HOME_TAG, NEWSROOM_TAG, PRIORITY_TAG, home_tag
from newsposts_dagster.runtime.home import Home

RUNNING = dg.DefaultScheduleStatus.RUNNING


def asset_job(
    name: str,
    assets: Iterable[dg.AssetKey],
    description: str,
    priority: int = 0,
    checks: Sequence[dg.AssetCheckKey] = (),
) -> Any:
    """Always in one process, whatever the default executor: that is five times quicker, and holds the run's lock."""
    return dg.define_asset_job(
        name,
        dg.AssetSelection.assets(*assets) | dg.AssetSelection.checks(*checks),
        description=description,
        tags={PRIORITY_TAG: str(priority)} if priority else None,
        executor_def=dg.in_process_executor,
    )


def request(home: Home, db: Db, tags: Mapping[str, str] | None = None, **options: Any) -> dg.RunRequest:
    """Tagged, so that the run is known to be this home's and this newsroom's while it is still queued."""
    newsroom = {NEWSROOM_TAG: home.name} if home.has_newsrooms else {}
    return dg.RunRequest(tags={HOME_TAG: home_tag(db), **newsroom, **(tags or {})}, **options)


def chore(
    scopes: Scopes,
    stage: StageAsset,
    *,
    job: tuple[str, str],
    schedule: tuple[str, str],
    cron: str,
    due: Callable[[Home, Db], object] = lambda *_: True,
) -> dg.Definitions:
    """An asset in each of these newsrooms, their job, and its schedule, which launches a run for each that is `due`.

    `job` and `schedule` are each a name and a description.
    """
    if not scopes:
        return dg.Definitions()
    assets = {name: stage(scope) for name, scope in scopes.items()}
    target = asset_job(prefixed(job[0]), [asset.key for asset in assets.values()], job[1], priority=-10)

    @dg.schedule(cron, name=prefixed(schedule[0]), description=schedule[1], job=target, default_status=RUNNING)
    def launch_due(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        def visit(home: Home, db: Db) -> Requests:
            if not due(home, db):
                return []
            if unfinished_runs(context.instance, db, target.name):
                return "The last run is still under way."
            return [request(home, db, {CHORE_TAG: target.name}, asset_selection=[assets[home.name].key])]

        with ticking(schedule[0], scopes) as tick:
            return launch_scheduled(tick.each(visit), "Nothing is due.")

    return dg.Definitions(assets=list(assets.values()), jobs=[target], schedules=[launch_due])
