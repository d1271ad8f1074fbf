"""A post that the database has forgotten is found, and not sent again."""

from datetime import timedelta

import pytest

from newsposts_dagster.actions.access import Actor
from newsposts_dagster.actions.correct import reschedule, retract
from newsposts_dagster.actions.receipts import Done
from newsposts_dagster.actions.revise import reopen
from newsposts_dagster.core.clock import now
from newsposts_dagster.store import copies, posts
from newsposts_dagster_tests.channels.clipped import come_back
from newsposts_dagster_tests.channels.test_contract import waiting
from newsposts_dagster_tests.channels.written import drafted
from newsposts_dagster_tests.fakes.platforms import PLATFORMS
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.lost_work import forgotten, restart
from newsposts_dagster_tests.newsroom import EDITOR, set_paused


@pytest.fixture
def platform(request, room):
    kind, _, form = request.param.partition(" ")
    with PLATFORMS[kind]() as fake:
        room.configure(channels={"out": fake.settings | ({"format": form, "include_link": False} if form else {})})
        yield fake


def on(*kinds):
    return pytest.mark.parametrize("platform", kinds, indirect=True)


def restore(room):
    room.sql("SELECT after_restore()")
    set_paused(room.db, room.config, None, False)


def resend(room, item, channel="out"):
    was = room.resolve(item, channel, "resend")
    room.publish()
    return was


@on("bluesky", "wordpress", "wordpress article", "site", "youtube", "mastodon")
def test_a_post_first_sent_after_the_backup_is_found_and_can_be_retracted(room, platform):
    room.decide(item := waiting(room, platform))
    with forgotten(room):
        room.publish()
    restore(room)
    room.publish()
    assert (room.states, list(platform.live)) == (["published"], [room.posts[0].platform_post_id])
    retract(room.db, room.config, EDITOR, item, "out")
    room.publish()
    assert (room.states, platform.live) == (["retracted"], {})


@on("telegram", "discord-webhook", "webhook")
def test_a_story_approved_again_after_a_restore_goes_to_a_person_where_nothing_can_be_searched(room, platform):
    item = room.story()
    with forgotten(room):
        room.decide(item)
        room.publish()
    restore(room)
    reopen(room.db, room.config, EDITOR, item)
    room.poll()
    room.decide(item)
    room.sql("UPDATE install SET restored_at = restored_at - interval '1 minute'")
    room.publish()
    assert (room.states, len(platform.live)) == (["needs_person"], 1)
    assert "may have been posted before the restore" in room.posts[0].error


@on("mastodon", "site")
def test_a_retraction_straight_after_a_restore_deletes_the_post(room, platform):
    room.decide(item := drafted(room))
    with forgotten(room):
        room.publish()
    restore(room)
    retract(room.db, room.config, EDITOR, item, "out")
    room.publish()
    assert (room.states, platform.live) == (["retracted"], {})


@on("mastodon")
def test_a_restored_post_can_be_resent_and_rescheduled(room, platform):
    item = room.approved()
    restore(room)
    room.resolve(item, "out", "resend")
    reschedule(room.db, room.config, EDITOR, item, "out", at := now() + timedelta(hours=1))
    room.publish()
    assert (room.states, room.posts[0].due_at, platform.texts) == (["scheduled"], at, [])


@on("x")
@pytest.mark.parametrize("state", ["failed", "gone"])
def test_a_post_that_was_resent_after_the_backup_is_in_doubt(room, platform, state):
    item = room.approved()
    if state == "failed":
        platform.inject(*platform.publishing, answer(400, {"title": "Invalid Request", "detail": "No"}))
    room.publish()
    if state == "gone":
        platform.delete_by_hand(room.posts[0].platform_post_id)
        posts.mark_drifted(room.db, *posts.select_posts(room.db, "true"), None)
    assert room.states == ["failed" if state == "failed" else "needs_person"]
    with forgotten(room):
        resend(room, item)
    restore(room)
    room.let_requests_land()
    sends = len(platform.calls(*platform.publishing))
    assert resend(room, item).code is Done.RESENT_IN_DOUBT
    assert (room.states, len(platform.calls(*platform.publishing))) == (["published"], sends)
    assert list(platform.live) == [room.posts[0].platform_post_id]


@on("bluesky")
def test_a_bluesky_post_of_an_earlier_release_is_found_by_its_text(room, platform):
    room.approved()
    with forgotten(room):
        room.publish()
    [(uri, record)] = platform.records.items()
    folder = uri.rpartition("/")[0]
    platform.records = {f"{folder}/3n5yvd5cc222b": record}
    platform.records |= {f"{folder}/3n6{number:010}": record | {"text": "Other"} for number in range(120)}
    restore(room)
    room.publish()
    assert [post.platform_post_id for post in room.posts] == [f"{folder}/3n5yvd5cc222b"]


@on("x", "site")
def test_a_post_that_turns_up_after_downtime_holds_the_database(room, platform):
    for title in ("Port reopens", "Mayor resigns"):
        room.decide(drafted(room, title))
    with forgotten(room):
        room.publish()
    restart(room)
    room.publish()
    assert (room.states, len(platform.live)) == (["published", "scheduled"], 2)
    assert "on the platform before" in copies.why_held(room.db)


@on("site", "wordpress article")
def test_an_article_that_was_retracted_meanwhile_does_not_come_back(room, platform):
    room.decide(item := drafted(room))
    with forgotten(room):
        room.publish()
        retract(room.db, room.config, EDITOR, item, "out")
        room.publish()
    restart(room)
    room.publish()
    assert (room.states, platform.live, copies.is_held(room.db)) == (["needs_person"], {}, True)


@on("mastodon")
def test_a_restart_asks_nothing_even_if_the_platform_cannot_be_searched(room, platform):
    room.approved("Port reopens")
    room.approved("Mayor resigns")
    restart(room)
    platform.inject(*platform.searching, answer(403))
    room.publish()
    assert (room.states, len(platform.live), room.alerts) == (["published"] * 2, 2, [])


@on("mastodon", "bluesky", "wordpress", "site")
def test_the_platform_stops_a_copy_that_nothing_else_gave_away(room, platform):
    item = drafted(room)
    with forgotten(room):
        room.decide(item)
        room.publish()
    room.decide(item, actor=Actor("command line", "night"))
    for _ in range(2):
        room.publish()
    assert (room.states, list(platform.live)) == (["published"], [room.posts[0].platform_post_id])


@on("mastodon")
def test_an_unrelated_install_has_keys_of_its_own(room, platform):
    room.approved()
    with forgotten(room):
        room.sql("UPDATE newsposts_migrations SET at = at - interval '1 day'")
        room.publish()
    room.publish()
    assert len(platform.live) == 2


@on("bluesky")
def test_a_post_that_was_found_gone_can_be_sent_again_after_a_restart(room, platform):
    item = room.approved()
    room.publish()
    platform.delete_by_hand(room.posts[0].platform_post_id)
    posts.mark_drifted(room.db, *posts.select_posts(room.db, "true"), None)
    restart(room)
    resend(room, item)
    assert (room.states, len(platform.live), room.alerts) == (["published"], 1, [])


@on("mastodon")
@pytest.mark.parametrize(("failures", "state"), [(1, "published"), (5, "needs_person")])
def test_a_story_from_before_a_restore_waits_for_a_search_that_works(room, platform, failures, state):
    platform.honours_keys = False
    item = room.story()
    with forgotten(room):
        room.decide(item)
        room.publish()
    restore(room)
    room.sql("UPDATE install SET restored_at = restored_at - interval '1 minute'")
    reopen(room.db, room.config, EDITOR, item)
    room.poll()
    room.decide(item)
    for _ in range(failures):
        platform.inject(*platform.searching, answer(503))
    for _ in range(max(failures, 2)):
        come_back(room)
    assert (room.states, len(platform.live), copies.is_held(room.db)) == ([state], 1, False)
