"""One asset per channel, all served by one dispatcher."""

import dagster as dg

from newsposts_dagster.core.database import Db
from newsposts_dagster.defs.jobs import PUBLISH, request
from newsposts_dagster.defs.reporting import Results, StageReport, check_specs, table_schema
from newsposts_dagster.defs.resources import GROUP, Newsroom, post_keys
from newsposts_dagster.publishing.dispatcher import channels_with_work, dispatch, tidy
from newsposts_dagster.reports.asset_tables import POSTS
from newsposts_dagster.reports.checks import check_posts
from newsposts_dagster.reports.run_summaries import channel_summary
from newsposts_dagster.runtime.dagster.instance import unfinished_runs
from newsposts_dagster.runtime.dagster.run_tags import SENSOR_TAG
from newsposts_dagster.runtime.home import Home, current_home
from newsposts_dagster.store.runs import is_backing_off

KEYS = post_keys()


def publish_request(instance: dg.DagsterInstance, db: Db, home: Home) -> list[dg.RunRequest]:
    """A run for the channels that have work and are not in a run already, so a slow one delays no other."""
    wanted = {KEYS[name] for name in channels_with_work(db, home.config) if name in KEYS}
    if not wanted or is_backing_off(db, step="posts"):
        return []
    for run in unfinished_runs(instance, db, PUBLISH.name):
        if run.status != dg.DagsterRunStatus.STARTED:  # a started run holds the channel's lock instead
            wanted -= set(run.asset_selection or KEYS.values())
    return [request(db, job_name=PUBLISH.name, asset_selection=sorted(wanted))] if wanted else []


def _posts(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    with newsroom.stage(context) as stage:
        db, config = stage.db, stage.config
        names = [name for name, key in KEYS.items() if key in context.selected_asset_keys and name in config.channels]
        tidy(db, config)
        published = dispatch(stage.home.store, config, names, skip_backoff=SENSOR_TAG not in context.run.tags)
        selected = context.selected_asset_check_keys
        for name, rows in published.items():
            checked = check_posts(db, name).items()
            offenders = {check: found for check, found in checked if dg.AssetCheckKey(KEYS[name], check) in selected}
            yield StageReport(rows, channel_summary(db, name, rows), offenders).result(db, POSTS, name, KEYS[name])


def definitions() -> dg.Definitions:
    if not KEYS:
        return dg.Definitions()
    channels = current_home().config.channels
    specs = [
        dg.AssetSpec(
            key,
            deps=["decisions"],
            description=f"The ledger of channel {name}: each approved post, sent once, with its state and link.",
            kinds={channels[name].kind if channels[name].kind.isalnum() else "python", "postgres"},
            group_name=GROUP,
            metadata=table_schema(POSTS),
        )
        for name, key in KEYS.items()
    ]
    names = ("approval", "uniqueness", "schema", "source_link", "grounding")
    checks = [spec for key in KEYS.values() for spec in check_specs(key, *names)]
    posts = dg.multi_asset(name="posts", specs=specs, check_specs=checks, can_subset=True)(_posts)
    return dg.Definitions(assets=[posts], jobs=[PUBLISH])
