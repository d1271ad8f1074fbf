"""In a Dagster that holds others' work too, only this home's is failed, alerted on, waited for or pruned."""

import uuid
from datetime import timedelta

import dagster as dg
import pytest
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteInstigatorOrigin,
    RemoteJobOrigin,
    RemoteRepositoryOrigin,
)
from dagster._core.scheduler.instigation import InstigatorState, InstigatorStatus, InstigatorType, TickData, TickStatus

from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.runtime.dagster import tables
from newsposts_dagster.runtime.dagster.history import prune_history
from newsposts_dagster.runtime.dagster.run_tags import HOME_TAG, JOBS, POLL_TAG, SHARE_TAG, home_tag
from newsposts_dagster.runtime.health.automation import AUTOMATIONS

STATUS = dg.DagsterRunStatus
LIVE = {POLL_TAG: "due", SHARE_TAG: "1/1"}
ANOTHER_HOME = {HOME_TAG: "another", **LIVE}


def repository(location):
    return RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(location), "__repository__")


def add_run(instance, status, tags=None, job="poll", location="theirs"):
    origin = RemoteJobOrigin(repository(location), job)
    run = dg.DagsterRun(job, str(uuid.uuid4()), status=status, tags=tags or {}, remote_job_origin=origin)
    return instance.add_run(run).run_id


@pytest.fixture
def ours(room):
    return {HOME_TAG: home_tag(room.db)}


def test_the_lists_of_what_is_ours_are_complete(defs, home):
    from newsposts_dagster.defs.resources import own_assets

    assert {job.name for job in defs.jobs} == JOBS.keys() - {"digest", "poll_sources"}
    assert {each.name for each in (*defs.sensors, *defs.schedules)} == AUTOMATIONS.keys() - {
        "digest_schedule",
        "digest_sensor",
    }
    assert {key.path[0] for key in own_assets(home).keys() ^ set(defs.resolve_all_asset_keys())} == {
        "trend_summaries",
        "daily_digest",
    }


def test_only_our_dead_run_is_failed_and_alerted_on(room, instance, tick, ours):
    theirs = [add_run(instance, STATUS.STARTED, tags) for tags in ({}, ANOTHER_HOME)]
    failed = [add_run(instance, STATUS.FAILURE, tags) for tags in ({}, ANOTHER_HOME)]
    dead = add_run(instance, STATUS.STARTED, ours, "publish")
    tick("recovery_sensor")
    tick("failure_sensor", tick("failure_sensor", '{"a cursor": "from an earlier release"}').cursor)
    assert [instance.get_run_by_id(run).status for run in (*theirs, dead)] == [STATUS.STARTED] * 2 + [STATUS.FAILURE]
    assert [instance.all_logs(run) for run in (*theirs, *failed)] == [[]] * 4
    [alert] = room.alerts
    assert "Job publish failed at step posts: Its process stopped" in alert and dead in alert


def test_nothing_waits_for_a_namesake(room, instance, tick, ours):
    room.approved()
    room.sql("UPDATE sources SET polled_at = now() - interval '1 hour'")
    for job in ("poll", "publish"):
        for tags in ({}, ANOTHER_HOME):
            add_run(instance, STATUS.QUEUED, tags, job)
    for name, job in (("poll_schedule", "poll"), ("decisions_sensor", "publish")):
        [asked] = tick(name).run_requests
        add_run(instance, STATUS.QUEUED, asked.tags, job)
        assert not tick(name).run_requests


def test_live_polls_go_on_beside_a_backfill_an_older_hour_and_a_slow_draft(room, instance, tick, ours):
    for status, tags in ((STATUS.QUEUED, {}), (STATUS.STARTING, ours)):
        add_run(instance, status, {"dagster/backfill": "abc", **tags})
    add_run(instance, STATUS.STARTING, ours)
    room.sql("UPDATE install SET poll_wanted = true")
    assert tick("recovery_sensor").run_requests
    shares = []
    while asked := tick("poll_schedule").run_requests:
        shares.append(asked[0].tags[SHARE_TAG])
        run = add_run(instance, STATUS.STARTING, asked[0].tags)
        assert not tick("poll_schedule").run_requests
        room.sql(
            """INSERT INTO run_logs (run_id, partition_key, live, finished_at, stages)
               VALUES (%s, %s, true, now() - interval '1 minute', '{"near_duplicate_flags": {}}')""",
            *(run, partition_of(now())),
        )
    assert len(shares) == len(set(shares)) == 4


def test_merged_with_other_assets_a_run_is_ours_only_if_all_of_it_is(room, defs, instance, ours):
    @dg.asset(key=["posts", "theirs"])
    def theirs(): ...

    merged = dg.Definitions.merge(defs, dg.Definitions(assets=[theirs]))
    assert theirs.key not in merged.resolve_job_def("publish").asset_layer.executable_asset_keys
    job, decisions = merged.resolve_implicit_global_asset_job_def(), dg.AssetKey("decisions")
    for selection, tag in (([decisions], ours[HOME_TAG]), ([decisions, theirs.key], None)):
        run = job.execute_in_process(instance=instance, asset_selection=selection)
        assert instance.get_run_by_id(run.run_id).tags.get(HOME_TAG) == tag


def test_upkeep_prunes_only_our_runs_where_the_tables_are_elsewhere(defs, instance, ours, monkeypatch):
    theirs = [add_run(instance, STATUS.SUCCESS, tags) for tags in ({}, ANOTHER_HOME, ANOTHER_HOME)]
    hour = {"dagster/partition": "2026-01-01-05:00", **LIVE, **ours}
    failed, _, latest = (add_run(instance, status, hour) for status in (STATUS.FAILURE, STATUS.SUCCESS, STATUS.SUCCESS))
    for days, kept in ((3, [failed, latest]), (31, [])):
        monkeypatch.setattr("newsposts_dagster.defs.upkeep.now", lambda days=days: now() + timedelta(days=days))
        defs.resolve_job_def("upkeep").execute_in_process(instance=instance)
        assert set(instance.get_run_ids(dg.RunsFilter(job_name="poll"))) == {*theirs, *kept}


def test_in_our_own_tables_another_locations_runs_ticks_and_events_stay(room, home, ours):
    def add_sensor(location, status, *ticks):
        origin = RemoteInstigatorOrigin(repository(location), "decisions_sensor")
        state = instance.add_instigator_state(InstigatorState(origin, InstigatorType.SENSOR, status))
        facts = (origin.get_id(), "decisions_sensor", InstigatorType.SENSOR)
        for ended in ticks:
            instance.create_tick(TickData(*facts, ended, now().timestamp() - 600, selector_id=state.selector_id))
        return state

    with dg.DagsterInstance.get() as instance:
        theirs = {add_run(instance, STATUS.SUCCESS, tags) for tags in ({}, ANOTHER_HOME, ANOTHER_HOME)}
        theirs.add(add_run(instance, STATUS.SUCCESS, job="merged_in", location="newsposts"))
        add_run(instance, STATUS.SUCCESS, ours)
        add_run(instance, STATUS.SUCCESS, job="publish", location="newsposts")  # from an earlier release
        for key, facts in (("theirs", {}), ("decisions", {HOME_TAG: "another"}), ("decisions", ours)):
            instance.report_runless_asset_event(dg.AssetMaterialization(key, metadata=facts))

        sensor = add_sensor("newsposts", InstigatorStatus.RUNNING, TickStatus.SKIPPED)
        add_sensor("theirs", InstigatorStatus.STOPPED, TickStatus.SKIPPED, TickStatus.STARTED)
        assert (tables.stopped_automations(room.db), tables.code_server_hangs(room.db)) == ([], False)
        room.sql("UPDATE dagster.job_ticks SET selector_id = %s WHERE status = 'STARTED'", sensor.selector_id)
        instance.update_instigator_state(sensor.with_status(InstigatorStatus.STOPPED))
        assert (tables.stopped_automations(room.db), tables.code_server_hangs(room.db)) == (
            ["decisions_sensor"],
            True,
        )
        for age, hangs in (("3 min", True), ("1 min", False)):
            room.sql("DELETE FROM dagster.daemon_heartbeats")
            beat = (
                "INSERT INTO dagster.daemon_heartbeats (daemon_type, timestamp) VALUES ('SENSOR', now() - %s::interval)"
            )
            room.sql(beat, age)
            assert tables.daemon_hangs(room.db) == hangs

        prune_history(room.db, timedelta(days=30), now() + timedelta(days=31))
        assert set(instance.get_run_ids()) == theirs
    assert room.sql("SELECT count(*), bool_or(selector_id = %s) FROM dagster.job_ticks", sensor.selector_id) == [
        (1, False)
    ]
    assert [ours[HOME_TAG] in row.event for row in room.sql("SELECT event FROM dagster.event_logs")] == [False, False]


def test_up_reads_no_table_of_dagsters_once_a_home_keeps_them_elsewhere(room, home):
    assert tables.uses_own_tables(home)
    (room.path / "dagster.yaml").write_text("run_storage: null")
    home.environment()
    assert not tables.uses_own_tables(home)
