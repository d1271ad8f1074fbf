import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from newsposts_dagster.actions.access import Actor
from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.publishing.dispatcher import dispatch
from newsposts_dagster_tests.fakes.mastodon import CREATE, TIMELINE
from newsposts_dagster_tests.fakes.server import answer, answer_after, drop_after, drop_before, land_late, stall
from newsposts_dagster_tests.newsroom import NEWSPOSTS, eventually


def in_doubt(room, mastodon, fault=drop_before, **story):
    mastodon.inject("POST", CREATE, fault)
    item = room.approved(**story)
    room.publish()
    assert room.states[-1] == "uncertain"
    return item


def creates(mastodon):
    return len(mastodon.calls("POST", CREATE))


@pytest.mark.parametrize("fault", [drop_after, answer_after(504), answer_after(200, "<html>"), answer_after(302)])
def test_a_post_whose_reply_was_lost_is_found_and_adopted(room, mastodon, fault):
    mastodon.honours_keys = False
    in_doubt(room, mastodon, fault, title="R&D <chief>'s plan")
    for number in range(90):
        mastodon.add(f"Posted by hand {number}")
    room.publish()
    assert (room.posts[0].state, room.posts[0].platform_post_id) == ("published", mastodon.statuses[0]["id"])
    assert creates(mastodon) == 1


@pytest.mark.parametrize("fault", [land_late(1), stall(1)])
def test_nothing_is_concluded_while_a_request_can_still_land(room, mastodon, fault):
    room.configure(channels={"toots": mastodon.settings | {"timeout": "0.5s", "settle": "1m"}})
    in_doubt(room, mastodon, fault)
    eventually(lambda: room.publish()["toots"])
    assert creates(mastodon) == len(mastodon.texts) == 1


def test_a_post_that_never_arrived_is_repeated_under_the_same_key(room, mastodon):
    in_doubt(room, mastodon)
    room.let_requests_land()
    room.publish()
    first, second = mastodon.calls("POST", CREATE)
    assert (first.headers["Idempotency-Key"], first.body) == (second.headers["Idempotency-Key"], second.body)
    assert (room.states, len(mastodon.texts)) == (["published"], 1)


@pytest.mark.parametrize("obstacle", ["key expired", "other software", "timeline unreadable", "story stale", "edited"])
def test_where_a_repeat_is_not_safe_a_person_is_asked(room, mastodon, obstacle):
    item = in_doubt(room, mastodon)
    room.let_requests_land()
    match obstacle:
        case "key expired":
            room.tamper("UPDATE publish_log SET first_sent_at = now() - interval '51 minutes'")
        case "other software":
            mastodon.version = "0.19.1+git-57cb4fe"
        case "timeline unreadable":
            mastodon.inject("GET", TIMELINE, answer(403), None)
        case "story stale":
            room.configure(max_age="1m")
        case "edited":
            mastodon.add(f"Other words {room.item(item).link}")
    room.publish()
    room.publish()
    assert (room.states, creates(mastodon), len(room.alerts)) == (["needs_person"], 1, 1)


def test_a_refused_repeat_does_not_end_the_doubt(room, mastodon):
    in_doubt(room, mastodon)
    mastodon.inject("POST", CREATE, answer(422), None)
    for _ in range(8):
        room.let_requests_land()
        room.publish()
    assert room.states == ["needs_person"]


def test_two_matches_go_to_a_person_who_picks_one(room, mastodon):
    item = in_doubt(room, mastodon, drop_after)
    mastodon.add(mastodon.texts[0])
    room.publish()
    assert "several" in room.posts[0].error
    with pytest.raises(Refused, match="not an editor"):
        room.resolve(item, "toots", "drop", actor=Actor("command line", "mallory"))
    room.resolve(item, "toots", Posted(mastodon.statuses[0]["id"]))
    assert (room.states, room.alerts) == (["published"], [])


def test_another_storys_post_with_the_same_text_is_not_adopted(room, mastodon, site):
    room.configure(channels={"toots": mastodon.settings | {"include_link": False}})
    room.approved("Same words", "")
    room.publish()
    site.publish("Same words", link=f"{site.url}/other.xml", guid="other")
    room.poll()
    room.decide(room.sql("SELECT item_hash FROM items WHERE status = 'pending_approval'")[0].item_hash)
    mastodon.inject("POST", CREATE, drop_before)
    room.publish()
    room.publish()
    assert room.states == ["published", "uncertain"]


@pytest.mark.parametrize("resend", [False, True])
def test_a_late_match_settles_a_post_that_went_to_a_person(room, mastodon, resend):
    item = in_doubt(room, mastodon, drop_after)
    mastodon.inject("GET", TIMELINE, answer(403))
    room.let_requests_land()
    room.publish()
    assert room.states == ["needs_person"]
    if resend:
        room.resolve(item, "toots", "resend")
    room.publish()
    assert (room.states, creates(mastodon), room.alerts) == (["published"], 1, [])


def test_a_worker_killed_while_sending_leaves_doubt_not_a_second_post(room, mastodon):
    mastodon.honours_keys = False
    room.approved()
    worker = subprocess.Popen([*NEWSPOSTS, "run"], env=room.env)
    mastodon.inject("POST", CREATE, lambda work: (work(), worker.kill(), worker.wait(), None)[-1])
    worker.wait()
    assert room.states == ["sending"]
    room.publish()
    assert (room.states, creates(mastodon)) == (["published"], 1)


def test_a_worker_that_lost_its_lock_still_has_its_success_adopted(room, mastodon):
    go_on = threading.Event()
    mastodon.inject("POST", CREATE, lambda work: go_on.wait(30) and work())
    room.approved()
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(dispatch, room.store, room.config, ["toots"])
        eventually(lambda: creates(mastodon))
        room.sql(
            """SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
               WHERE datname = current_database() AND pid <> pg_backend_pid()"""
        )
        room.publish()
        assert room.states == ["uncertain"]
        go_on.set()
        assert isinstance(first.exception(), psycopg.OperationalError)
    assert (room.states, creates(mastodon)) == (["published"], 1)


def test_a_blank_id_does_not_settle_a_post(room, mastodon):
    item = room.approved()
    mastodon.inject("POST", CREATE, answer(422))
    room.publish()
    with pytest.raises(Refused, match="id is empty"):
        room.resolve(item, "toots", Posted(" "))
