"""Several newsrooms in one Dagster: assets and partitions of their own, under one set of sensors."""

import json
import threading
from datetime import timedelta

import dagster as dg
import pytest

from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.runtime.dagster.run_tags import NEWSROOM_TAG
from newsposts_dagster.runtime.health.automation import AUTOMATIONS
from newsposts_dagster_tests.defs.test_guest import STATUS, add_run
from newsposts_dagster_tests.fakes.slack import FakeSlack
from newsposts_dagster_tests.newsroom import EDITOR_ID, eventually


@pytest.fixture
def load(home, defs, instance):
    """Loads the definitions afresh, and returns them with a way to tick and to carry out what a tick asked for."""
    from newsposts_dagster.definitions import build

    class Loaded:
        def __init__(self):
            self.defs = build()
            self.repository = self.defs.get_repository_def()

        def tick(self, name):
            if name.endswith("_schedule"):
                with dg.build_schedule_context(instance, repository_def=self.repository) as context:
                    return self.defs.resolve_schedule_def(name).evaluate_tick(context).run_requests or []
            with dg.build_sensor_context(instance, repository_def=self.repository) as context:
                return self.defs.resolve_sensor_def(name).evaluate_tick(context).run_requests or []

        def launch(self, name):
            asked = self.tick(name)
            for each in asked:
                self.defs.resolve_job_def(each.job_name).execute_in_process(
                    each.run_config, instance, tags=each.tags, asset_selection=each.asset_selection
                )
            return sorted(each.job_name for each in asked)

    return Loaded


def test_each_newsroom_has_its_own_assets_group_and_partitions_and_main_keeps_its_names(room, defs, load):
    since = (now() - timedelta(days=3)).date()
    room.add_newsroom("east-end", since=since, digest={}, timezone="Asia/Tokyo")
    room.add_newsroom("posts", channels={"box": {"kind": "outbox"}})
    both = load()
    specs = {spec.key.to_user_string(): spec for spec in both.defs.resolve_all_asset_specs()}
    released = {key.to_user_string() for key in defs.resolve_all_asset_keys()}
    assert {key for key, spec in specs.items() if spec.group_name == "newsposts"} == released
    assert {key for key, spec in specs.items() if spec.group_name == "newsposts_east_end"} == {
        f"east_end/{key}" for key in {*released, "trend_summaries", "daily_digest"}
    }
    assert all(
        specs[dep.asset_key.to_user_string()].group_name == s.group_name for s in specs.values() for dep in s.deps
    )
    assert [specs[key].partitions_def.start.date() for key in ("drafts", "east_end/drafts")] == [now().date(), since]
    assert {job.name for job in both.repository.get_all_jobs()} >= {job.name for job in defs.jobs} | {"east_end__poll"}
    assert {each.name for each in (*both.defs.sensors, *both.defs.schedules)} == AUTOMATIONS.keys() - {
        "digest_schedule"
    }
    audits = both.tick("audit_schedule")
    assert [(each.tags[NEWSROOM_TAG], each.asset_selection[0].path) for each in audits] == [
        ("main", ["post_audit"]),
        ("east-end", ["east_end", "post_audit"]),
        ("posts", ["Posts", "post_audit"]),
    ]


def test_one_run_polls_for_all_and_only_a_newsroom_with_work_gets_another(room, sport, site, load, instance):
    dagster = load()
    site.publish("Port reopens")
    assert dagster.launch("poll_schedule") == ["poll_sources"]
    assert dagster.launch("recovery_sensor") == ["poll", "sport__poll"]
    assert room.statuses == sport.statuses == {"Port reopens": "pending_approval"}

    for each in (room, sport):
        each.sql("UPDATE sources SET polled_at = now() - interval '1 hour'")
        each.sql("UPDATE run_logs SET partition_key = %s", partition_of(now()))  # in case the hour has just turned
    room.sql("UPDATE shared_feeds SET fetched_at = now() - interval '1 hour'")
    assert (dagster.launch("poll_schedule"), dagster.launch("recovery_sensor")) == (["poll_sources"], [])
    assert len(site.calls("GET", "/news.xml")) == 2

    sport.decide(sport.sql("SELECT item_hash FROM items")[0].item_hash)
    assert dagster.launch("decisions_sensor") == ["sport__publish"]
    assert (room.states, sport.states) == ([], ["published"])


def test_a_run_that_waits_or_dies_concerns_only_its_own_newsrooms(room, sport, load, instance):
    dagster = load()
    [shared] = dagster.tick("poll_schedule")
    run = instance.add_run(dg.DagsterRun("poll_sources", run_config=shared.run_config, tags=shared.tags))
    assert dagster.tick("poll_schedule") == []
    room.sql("INSERT INTO run_logs (run_id, partition_key, live) VALUES (%s, '', true)", run.run_id)
    [again] = dagster.tick("poll_schedule")
    assert again.run_config["ops"]["read_sources"]["config"]["newsrooms"] == ["main"]

    instance.report_run_failed(run)
    add_run(instance, STATUS.FAILURE, {**shared.tags, NEWSROOM_TAG: "sport"}, "sport__publish")
    dagster.tick("failure_sensor")
    assert room.alerts == []
    assert sorted(alert.partition(":")[0] for alert in sport.alerts) == [
        "Job poll_sources failed at step raw_feed_items",
        "Job sport__publish failed at step posts",
    ]


def test_a_broken_newsroom_has_an_alert_and_holds_up_no_other(room, sport, load):
    dagster = load()
    sport.approved()
    room.sql("ALTER TABLE post_requests RENAME TO gone")
    assert [each.job_name for each in dagster.tick("decisions_sensor")] == ["sport__publish"]
    assert "post_requests" in room.alerts[0] and sport.alerts == []
    room.sql("ALTER TABLE gone RENAME TO post_requests")
    dagster.tick("decisions_sensor")
    assert room.sql("SELECT id FROM alerts WHERE cleared_at IS NULL") == []


def test_a_slack_that_does_not_answer_holds_up_no_other_newsroom(room, slack, load):
    answered = threading.Event()
    with FakeSlack() as silent:
        room.add_newsroom("sport", slack=silent.settings)
        silent.inject("POST", "/api/conversations.history", lambda *_: answered.wait(30))
        dagster = load()
        room.story()
        slack.react(slack.cards[0], EDITOR_ID)
        assert eventually(lambda: dagster.tick("decisions_sensor"))[0].job_name == "publish"
        assert len(silent.calls("POST", "/api/conversations.history")) == 1
        answered.set()


def test_run_covers_every_newsroom_and_fetches_their_feed_once(room, sport, site):
    sport.approved("Cup final")
    before = len(site.calls("GET", "/news.xml"))
    stages = json.loads(room.cli("run", "--json").stdout)["stages"]
    rows = {(stage["newsroom"], stage["name"]): stage["rows"] for stage in stages}
    assert (rows["main", "drafts"], rows["main", "posts/box"], rows["sport", "posts/box"]) == (1, 0, 1)
    assert len(site.calls("GET", "/news.xml")) == before + 1


def test_a_poll_in_several_runs_can_be_launched_by_the_schedule(room, load):
    room.configure(poll_runs=2)
    assert len(load().tick("poll_schedule")) == 2
