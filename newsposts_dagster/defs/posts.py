"""One asset per channel, all served by one dispatcher."""

from datetime import timedelta
from typing import Any

import dagster as dg

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.defs.jobs import asset_job, request
from newsposts_dagster.defs.reporting import (
    Results,
    StageReport,
    check_result,
    check_specs,
    table_preview,
    table_schema,
)
from newsposts_dagster.defs.resources import Newsroom
from newsposts_dagster.defs.scopes import Scope, Scopes
from newsposts_dagster.publishing.dispatcher import channels_with_work, dispatch, tidy
from newsposts_dagster.reports.asset_tables import POSTS
from newsposts_dagster.reports.checks import check_posts
from newsposts_dagster.reports.run_summaries import channel_summary, waiting_posts
from newsposts_dagster.runtime.dagster import names
from newsposts_dagster.runtime.dagster.instance import unfinished_records
from newsposts_dagster.runtime.dagster.run_tags import HOME_TAG, SENSOR_TAG, home_tag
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


def observe_waiting(scope: Scope, home: Home, db: Db, seen: dict[str, str]) -> list[dg.AssetObservation]:
    """A post that waits launches no run, and would be missing from its asset. Updates `seen`, a sensor's cursor."""
    waiting, observations = waiting_posts(db), []
    for name, key in scope.posts.items():
        before = seen.pop(key.to_user_string(), None)
        if name in waiting:
            seen[key.to_user_string()] = waiting[name]
        if waiting.get(name) != before:
            facts = {"summary": channel_summary(db, name, 0) or "No post waits.", HOME_TAG: home_tag(db)}
            observations.append(dg.AssetObservation(key, metadata=facts | table_preview(home, db, POSTS, name)))
    return observations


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
            home, db, config, selected = stage.home, stage.db, stage.config, context.selected_asset_check_keys
            wanted = [name for name in config.channels if keys.get(name) in context.selected_asset_keys]
            published = {}
            if wanted:  # a run may be for checks alone
                tidy(db, config)
                published = dispatch(home.store, config, wanted, skip_backoff=SENSOR_TAG not in context.run.tags)
            for name, key in keys.items():
                asked = {check.name for check in selected if check.asset_key == key}
                found = (
                    {check: rows for check, rows in check_posts(db, name).items() if check in asked} if asked else {}
                )
                if (sent := published.get(name)) is not None:
                    yield StageReport(sent, channel_summary(db, name, sent), found).result(home, db, POSTS, name, key)
                else:
                    yield from (check_result(home, db, check, rows, key) for check, rows in found.items())

    return posts


def definitions(scopes: Scopes) -> dg.Definitions:
    return dg.Definitions(assets=[_posts(scope) for scope in scopes.values() if scope.posts])
