"""What a data engineer reads in Dagster is true, says when it was true, and warns for as long as someone must act."""

import re
from datetime import timedelta

import dagster as dg
import pytest

from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.core.diagnosis import Offender
from newsposts_dagster.defs.reporting import check_result, markdown_table, table_preview
from newsposts_dagster.reports.asset_tables import DRAFTS, ITEMS, POSTS, REVIEWS
from newsposts_dagster.runtime.dagster.run_tags import POLL_TAG
from newsposts_dagster_tests.fakes.model import COMPLETIONS, error
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.newsroom import set_paused

DESK = "http://127.0.0.1:3001"
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def hour(ago=0):
    return partition_of(now() - timedelta(hours=ago))


@pytest.fixture
def load(room, home, defs):
    from newsposts_dagster.definitions import build

    room.configure(since=(now() - timedelta(days=3)).date(), duplicates={"sentence_model": "off"})
    return build


@pytest.fixture
def poll(load):
    """Runs some of the poll's assets. Returns the description of each check that failed."""
    job = load().resolve_job_def("poll")

    def poll(*assets, ago=0, sources=None):
        poll.result = job.execute_in_process(
            QUIET,
            partition_key=hour(ago),
            asset_selection=list(map(dg.AssetKey, assets)) or None,
            tags={POLL_TAG: sources} if sources else {},
            raise_on_error=False,
        )
        return {c.check_name: c.description for c in poll.result.get_asset_check_evaluations() if not c.passed}

    return poll


def test_a_preview_says_when_it_was_taken_and_what_it_leaves_out_and_leads_to_each_story(sport, site):
    for number in range(30):
        site.publish(f"Story {number}")
    sport.ingest()
    sport.tamper("UPDATE items SET status = 'failed', first_seen_at = now() - interval '1 min' WHERE title = 'Story 7'")
    shown = table_preview(sport.home, sport.db, ITEMS, hour())
    note, _, _, _, first, *rest = shown["preview"].value.splitlines()
    assert re.match(rf"As of {now():%Y-%m-%d} \d\d:\d\d UTC\. .*25 of 30 rows.*\(<{DESK}/n/sport/stories>\)", note)
    assert f"(<{DESK}/n/sport/story/{sport.item('Story 7').item_hash}>) | Story 7 |" in first and len(rest) == 24
    path, query = shown["all_rows"].value.splitlines()[1].split("; ")
    sport.main.sql(path)
    assert len(sport.main.sql(query)) == 30


def test_a_waiting_post_is_shown_with_its_reason_though_no_run_is_launched(room, home, tick):
    def observed(cursor):
        result = tick("problems_sensor", cursor)
        events = [event for event in result.asset_events if isinstance(event, dg.AssetObservation)]
        return result.cursor, [(event.asset_key.to_user_string(), event.metadata["preview"].value) for event in events]

    story = room.story()
    cursor, seen = observed(None)
    assert seen == []
    set_paused(room.db, room.config, "box", True, "desk")
    room.decide(story)
    cursor, [(asset, preview)] = observed(cursor)
    assert asset == "posts/box" and re.search("Port reopens after storm . scheduled .*paused by desk", preview)
    assert observed(cursor)[1] == []
    set_paused(room.db, room.config, "box", False, "desk")
    assert "paused" not in observed(cursor)[1][0][1]


def test_a_source_warns_while_it_is_broken_and_a_past_hour_keeps_its_result(room, site, poll):
    site.inject("GET", "/news.xml", answer(404), None)
    room.ingest()
    room.sql("UPDATE poll_outcomes SET polled_at = polled_at - interval '2 hours'")
    room.configure(sources=[*room.written["sources"], {"name": "other", "url": site.feed_url("other")}])
    asked = len(site.calls("GET", "/news.xml"))
    assert "news: " in poll("raw_feed_items", sources="due")["sources_read"]
    assert (len(site.calls("GET", "/news.xml")), len(site.calls("GET", "/other.xml"))) == (asked, 1)
    site.heal()
    assert poll("raw_feed_items", sources="all") == {}
    assert "404" in poll("raw_feed_items", ago=2)["sources_read"]
    assert poll("raw_feed_items", ago=3) == {}


def test_running_a_past_hours_poll_again_fetches_nothing(site, poll):
    site.publish("Port reopens")
    poll("raw_feed_items", ago=2, sources="due")
    assert (poll.result.success, site.requests) == (True, [])


def test_an_earlier_hours_draft_and_its_finding_are_shown_while_it_is_open(room, site, model, poll):
    model.script = [{"box": "The fund holds $987 now"}] * 2
    story = room.story("Council opens a fund")
    room.sql("UPDATE items SET partition_key = %s", hour(1))
    warning = poll("drafts")["grounding"]
    assert "Council opens a fund" in warning and "$987" in warning and "\\" not in warning
    previews = [table_preview(room.home, room.db, table, hour())["preview"].value for table in (DRAFTS, REVIEWS)]
    assert all("Council opens a fund" in preview for preview in previews)
    assert "at the desk" in previews[1] and "unsent" not in previews[1]
    room.decide(story, "rejected")
    assert poll("drafts") == {}


def test_a_story_that_the_model_fails_on_and_a_model_with_no_credit_are_named(room, site, model, poll):
    model.chokes_on = "Poison"
    site.publish("Poison")
    for _ in range(4):
        room.poll()
    assert "Poison: " in poll("drafts")["all_drafted"] and poll.result.success
    model.inject("POST", COMPLETIONS, lambda work: error(402, None, "Pay"), None)
    room.story()
    assert "out of credit" in poll("drafts")["all_drafted"]


def test_a_channels_checks_run_alone_and_send_nothing(room, defs, home):
    room.approved()
    room.tamper("UPDATE publish_log SET final_text = 'Not what was approved'")
    job, asset = defs.resolve_job_def("publish"), dg.AssetKey(["posts", "box"])
    checks = {key for key in job.asset_layer.asset_graph.asset_check_keys if key.asset_key == asset}
    result = job.get_subset(asset_selection=set(), asset_check_selection=checks).execute_in_process(QUIET)
    passed = {check.check_name: check.passed for check in result.get_asset_check_evaluations()}
    assert (len(passed), passed["approval"], room.states) == (6, False, ["scheduled"])
    assert "Port reopens" in table_preview(room.home, room.db, POSTS, "box")["preview"].value


def test_a_backfill_of_the_failed_step_alone_is_finished_by_the_sensor(room, site, model, load, poll, instance):
    def wanted():
        room.sql("UPDATE run_logs SET finished_at = finished_at - interval '1 min'")
        with dg.build_sensor_context(instance, repository_def=defs.get_repository_def()) as context:
            return [
                r.partition_key for r in defs.resolve_sensor_def("recovery_sensor").evaluate_tick(context).run_requests
            ]

    defs = load()
    site.publish("Port reopens")
    room.ingest()
    room.sql("UPDATE items SET partition_key = %s", hour(2))
    model.inject("POST", COMPLETIONS, answer(503), None)
    poll("drafts", "review_requests", ago=2)
    assert not poll.result.success
    room.sql("UPDATE run_failures SET failed_at = failed_at - interval '1 hour'")
    model.heal()
    poll("drafts", ago=2)
    assert wanted() == [hour(2)]
    poll("review_requests", ago=2)
    assert wanted() == []


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
def test_one_hour_does_not_lead_to_every_digest(room, load, zone):
    room.configure(digest={}, timezone=zone)
    graph = load().resolve_asset_graph()
    flags, summaries = dg.AssetKey("near_duplicate_flags"), dg.AssetKey("trend_summaries")
    for key in (hour(), hour(30)):
        days = graph.get_child_partition_keys_of_parent(key, flags, summaries)
        assert list(days) == ([key[:10]] if zone == "UTC" else [])


def test_outside_text_is_never_a_link_and_an_address_is_never_cut(room):
    post = f"{'word ' * 50}https://news.example/{'a' * 60}"
    assert "a" * 60 in markdown_table(["text"], [[post]]).value
    assert "https" not in markdown_table(["reason"], [[post[70:]]]).value
    hostile = Offender("row", "![x](/i.png) <img> `see` https://evil.example")
    said = check_result(room.home, room.db, "schema", [hostile], dg.AssetKey("drafts")).description
    assert said == "1 problem. row: !(x)(/i.png) ‹img› 'see' `https://evil.example`"
