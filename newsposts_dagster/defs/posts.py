"""One asset per channel, all served by one dispatcher."""

from datetime import timedelta
from typing import Any

import dagster as dg

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.defs.jobs import asset_job, request
from newsposts_dagster.defs.reporting import Results, StageReport, check_specs, table_schema
from newsposts_dagster.defs.resources import Newsroom
from newsposts_dagster.defs.scopes import Scope, Scopes
from newsposts_dagster.publishing.dispatcher import channels_with_work, dispatch, tidy
from newsposts_dagster.reports.asset_tables import POSTS
from newsposts_dagster.reports.checks import check_posts
from newsposts_dagster.reports.run_summaries import channel_summary
from newsposts_dagster.runtime.dagster import names
from newsposts_dagster.runtime.dagster.instance import unfinished_records
from newsposts_dagster.runtime.dagster.run_tags import SENSOR_TAG
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.store.runs import is_backing_off

PUBLISH = "publish"
CHECKS = ("approval", "uniqueness", "schema", "source_link", "grounding")
HAS_LOCKS_AFTER = timedelta(seconds=3)  # from a run's start


def all_problems(scope: Scope) -> dg.AssetCheckKey:
    return dg.AssetCheckKey(scope.asset("health_report"), "no_problems")


def publish_job(scope: Scope) -> Any:
    return asset_job(
        scope.job(PUBLISH),
        scope.posts.values(),
        "Look up posts in doubt, and send those that are due, with any corrections and retractions.",
        priority=10,
        checks=[all_problems(scope)],  # `newsposts run` has no sensor to keep it current
    )


def publish_request(instance: dg.DagsterInstance, scope: Scope, home: Home, db: Db) -> list[dg.RunRequest]:
    """A run for the channels that have work and are not in a run already, so a slow one delays no other."""
    wanted = {scope.posts[name] for name in channels_with_work(db, home.config) if name in scope.posts}
    if not wanted or is_backing_off(db, step=names.POSTS):
        return []
    for record in unfinished_records(instance, db, scope.job(PUBLISH)):
        # One that has been going for longer holds the lock of each channel that it has yet to finish.
        if record.start_time is None or record.start_time > (now() - HAS_LOCKS_AFTER).timestamp():
            wanted -= set(record.dagster_run.asset_selection or scope.posts.values())
    return [request(home, db, job_name=scope.job(PUBLISH), asset_selection=sorted(wanted))] if wanted else []


def _posts(scope: Scope) -> dg.AssetsDefinition:
    keys, channels = scope.posts, scope.config.channels
    specs = [
        dg.AssetSpec(
            key,
            deps=[scope.asset("decisions")],
            description=f"The ledger of channel {name}: each approved post, sent once, with its state and link.",
            kinds={channels[name].kind if channels[name].kind.isalnum() else "python", "postgres"},
            group_name=scope.group,
            metadata=table_schema(POSTS),
        )
        for name, key in keys.items()
    ]
    checks = [spec for key in keys.values() for spec in check_specs(key, *CHECKS)]

    @dg.multi_asset(name=scope.job(names.POSTS), specs=specs, check_specs=checks, can_subset=True)
    def posts(context: dg.AssetExecutionContext, newsposts: Newsroom) -> Results:
        with newsposts.stage(context, scope.newsroom) as stage:
            db, config, selected = stage.db, stage.config, context.selected_asset_check_keys
            wanted = [name for name in config.channels if keys.get(name) in context.selected_asset_keys]
            tidy(db, config)
            published = dispatch(stage.home.store, config, wanted, skip_backoff=SENSOR_TAG not in context.run.tags)
            for name, rows in published.items():
                key, checked = keys[name], check_posts(db, name).items()
                offenders = {check: found for check, found in checked if dg.AssetCheckKey(key, check) in selected}
                yield StageReport(rows, channel_summary(db, name, rows), offenders).result(db, POSTS, name, key)

    return posts


def definitions(scopes: Scopes) -> dg.Definitions:
    return dg.Definitions(assets=[_posts(scope) for scope in scopes.values() if scope.posts])
