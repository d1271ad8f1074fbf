import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from newsposts_dagster.actions.revise import reopen
from newsposts_dagster.core.clock import now
from newsposts_dagster.publishing.dispatcher import channels_with_work, dispatch
from newsposts_dagster_tests.fakes.mastodon import CREATE, FakeMastodon
from newsposts_dagster_tests.fakes.server import answer, drop_before
from newsposts_dagster_tests.newsroom import EDITOR, eventually, set_paused


def test_an_approved_post_goes_out_once_with_its_exact_text(room, mastodon):
    item = room.approved()
    assert channels_with_work(room.db, room.config) == ["toots"]
    assert [room.publish(), room.publish()] == [{"toots": 1}, {"toots": 0}]
    [post] = room.posts
    assert (mastodon.texts, post.platform_post_id) == ([post.final_text], mastodon.statuses[0]["id"])
    assert (room.item(item).status, channels_with_work(room.db, room.config)) == ("published", [])


def test_parallel_dispatchers_send_each_post_once(room, mastodon):
    for number in range(6):
        room.approved(f"Story {number}")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: dispatch(room.store, room.config, ["toots"], skip_backoff=True), range(4)))
    assert len(mastodon.calls("POST", CREATE)) == 6


def test_a_stuck_channel_delays_no_other(room, mastodon):
    room.configure(channels={"toots": mastodon.settings, "zbox": {"kind": "outbox"}})
    go_on = threading.Event()
    mastodon.inject("POST", CREATE, lambda work: go_on.wait(30) and work())
    room.approved()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(dispatch, room.store, room.config, room.config.channels)
        eventually(lambda: room.states == ["sending", "published"], 15)
        go_on.set()


def test_posts_keep_their_gap(room, mastodon):
    room.configure(channels={"toots": mastodon.settings | {"min_gap": "10m"}})
    for title in ("Alpha", "Beta", "Gamma"):
        room.approved(title)
    room.publish()
    room.publish()
    assert room.states == ["published", "scheduled", "scheduled"]
    assert [round((post.due_at - now()) / timedelta(minutes=1)) for post in room.posts] == [0, 10, 20]


def test_a_chosen_time_waits_and_waives_age(room):
    item = room.story(age=timedelta(hours=2))
    room.decide(item, send_at=now() + timedelta(hours=3))
    room.configure(max_age="1h")
    room.publish()
    assert room.states == ["scheduled"]


def test_old_posts_expire_with_one_notice_and_can_be_reopened(room, mastodon):
    items = [room.approved(f"Story {number}", age=timedelta(hours=2)) for number in range(3)]
    room.configure(max_age="1h")
    room.publish()
    assert (room.states, len(room.alerts), mastodon.texts) == (["expired"] * 3, 1, [])
    reopen(room.db, room.config, EDITOR, items[0])
    room.decide(items[0])
    room.publish()
    assert room.states == ["published", "expired", "expired"]


def test_a_pause_holds_posts_until_resume(room, mastodon):
    room.configure(channels={"toots": mastodon.settings, "zbox": {"kind": "outbox"}})
    set_paused(room.db, room.config, None, True)
    room.approved()
    room.publish()
    assert [(post.state, post.error[:6]) for post in room.posts] == [("scheduled", "paused")] * 2
    set_paused(room.db, room.config, "toots", False)
    room.publish()
    assert room.states == ["published", "scheduled"]


def test_a_dead_token_holds_its_channel_alerts_once_and_spends_no_attempts(room, mastodon):
    room.approved()
    mastodon.token = "a-newer-token"
    for _ in range(7):
        room.publish()
    [post] = room.posts
    assert (post.state, "401" in post.error, len(room.alerts)) == ("scheduled", True, 1)
    assert (room.sql("SELECT attempt FROM publish_log"), channels_with_work(room.db, room.config)) == ([(0,)], [])
    room.configure(channels={"toots": mastodon.settings})
    room.publish()
    assert (room.states, room.alerts) == (["published"], [])


def test_an_unreachable_server_loses_nothing(room, mastodon):
    room.approved()
    mastodon.stop()
    room.publish()
    mastodon.start()
    assert room.states == ["scheduled"]
    room.publish()
    assert len(mastodon.texts) == 1


def test_a_rate_limit_defers_the_channel_until_the_servers_time(room, mastodon):
    reset = now() + timedelta(minutes=7)
    mastodon.inject("POST", CREATE, answer(429, X_RateLimit_Reset=reset.isoformat()))
    room.approved("Alpha")
    room.approved("Beta")
    room.publish()
    room.publish()
    assert (room.states, len(mastodon.calls("POST", CREATE))) == (["scheduled"] * 2, 1)
    assert room.sql("SELECT held_until FROM channels") == [(reset,)]


def test_a_refused_post_fails_alone_and_an_editor_can_resend_it(room, mastodon):
    mastodon.inject("POST", CREATE, answer(422, {"error": "Validation failed"}))
    item = room.approved("Alpha")
    room.approved("Beta")
    room.publish()
    assert room.states == ["failed", "published"]
    assert "newsposts resolve" in room.alerts[0]
    room.resolve(item, "toots", "resend")
    room.publish()
    assert (room.states, room.alerts) == (["published"] * 2, [])


@pytest.mark.parametrize("changed", ["account", "server"])
def test_a_channel_that_now_names_another_destination_is_held(room, mastodon, changed):
    room.approved("Alpha")
    room.publish()
    room.approved("Beta")
    with FakeMastodon() as other:
        if changed == "account":
            mastodon.account = "43"
        else:
            room.configure(channels={"toots": other.settings})
        room.publish()
        assert other.requests == []
    assert (room.states, len(mastodon.texts)) == (["published", "scheduled"], 1)
    assert "first used with" in room.posts[1].error


def test_a_post_is_not_sent_to_a_destination_that_its_editor_never_saw(room, mastodon):
    room.configure(channels={"toots": {"kind": "outbox"}})
    room.approved()
    room.configure(channels={"toots": mastodon.settings})
    room.publish()
    assert (room.states, mastodon.texts) == (["needs_person"], [])


def test_a_removed_channels_posts_go_to_a_person_and_a_new_channel_gets_none(room, mastodon):
    room.approved()
    room.configure(channels={"box": {"kind": "outbox"}})
    room.publish()
    assert [(post.channel, post.state) for post in room.posts] == [("toots", "needs_person")]


def test_text_is_checked_again_at_send_time_and_never_cut(room, mastodon):
    room.approved()
    room.configure(channels={"toots": mastodon.settings | {"max_length": 30}})
    room.publish()
    assert (room.states, mastodon.texts) == (["needs_person"], [])


def test_a_post_approved_as_private_does_not_go_out_as_public(room, mastodon):
    room.configure(channels={"toots": mastodon.settings | {"visibility": "private"}})
    room.approved()
    room.configure(channels={"toots": mastodon.settings})
    room.publish()
    assert (room.states, mastodon.texts) == (["needs_person"], [])


@pytest.mark.parametrize("late_reply", [drop_before, answer(422, {"error": "Validation failed"})])
def test_a_worker_frozen_in_one_attempt_cannot_settle_the_next(room, mastodon, late_reply):
    wakes, ends = threading.Event(), threading.Event()
    mastodon.inject("POST", CREATE, lambda work: wakes.wait(30) and late_reply(work))
    mastodon.inject("POST", CREATE, lambda work: ends.wait(30) and work())
    room.approved()
    with ThreadPoolExecutor(2) as pool:
        frozen = pool.submit(room.publish)
        eventually(lambda: mastodon.calls("POST", CREATE))
        room.sql(
            """SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
               WHERE datname = current_database() AND pid <> pg_backend_pid()"""
        )
        room.let_requests_land()
        pool.submit(room.publish)
        eventually(lambda: len(mastodon.calls("POST", CREATE)) == 2)
        wakes.set()
        frozen.exception()
        during = room.sql("SELECT state, attempt FROM publish_log")
        ends.set()
    assert (during, room.states, len(mastodon.texts)) == ([("sending", 2)], ["published"], 1)
    assert room.sql("SELECT 1 FROM publish_attempts WHERE attempt = 1 AND event IN ('unknown', 'not_written') OFFSET 1")
