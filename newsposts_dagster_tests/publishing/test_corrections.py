import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest

from newsposts_dagster.actions import correct as editor
from newsposts_dagster.actions.access import Actor
from newsposts_dagster.actions.revise import reopen
from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.channels.platforms.mastodon import Mastodon
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.doors.cli.wording import words
from newsposts_dagster.publishing.dispatcher import channels_with_work, dispatch
from newsposts_dagster.reports.checks import check_posts
from newsposts_dagster.reports.problem_list import list_problems
from newsposts_dagster.reports.trail import trail
from newsposts_dagster_tests.fakes.mastodon import CREATE, STATUS, TIMELINE
from newsposts_dagster_tests.fakes.server import Response, answer, drop_after, drop_before
from newsposts_dagster_tests.newsroom import EDITOR, eventually, set_paused

ME = "/api/v1/accounts/verify_credentials"


def correct(room, item, words="Port reopens", channel="toots", actor=EDITOR):
    text = f"{words} {room.item(item).link}"
    editor.correct(room.db, room.config, actor, item, channel, text)
    return text


def retract(room, item, channel=None):
    return editor.retract(room.db, room.config, EDITOR, item, channel)


def published(room, *story):
    item = room.approved(*story)
    room.publish()
    return item


def in_doubt(room, mastodon, fault):
    mastodon.inject("POST", CREATE, fault)
    item = published(room)
    assert room.states == ["uncertain"]
    return item


def requests(room):
    return [row.state for row in room.sql("SELECT state FROM post_requests ORDER BY id")]


@contextmanager
def meanwhile(room, mastodon, method, path, fault=lambda work: work()):
    """The block runs while the dispatcher waits for the answer to this request."""
    reached, go_on = threading.Event(), threading.Event()
    mastodon.inject(method, path, lambda work: (reached.set(), go_on.wait(30), fault(work))[-1])
    with ThreadPoolExecutor(1) as pool:
        dispatching = pool.submit(room.publish)
        assert reached.wait(30)
        try:
            yield
        finally:
            go_on.set()
        dispatching.result()


def test_a_live_post_is_corrected_in_place_under_its_own_decision(room, mastodon):
    item = published(room)
    before = room.posts[0]
    text = correct(room, item, actor=Actor("slack", "U0NIGHT"))
    assert (room.posts[0].final_text, room.posts[0].error) == (before.final_text, "correction waiting")
    assert channels_with_work(room.db, room.config) == ["toots"]
    assert room.publish() == {"toots": 0}
    [post] = room.posts
    assert mastodon.live == {before.platform_post_id: text}
    assert (post.final_text, post.decision, post.approver, post.error) == (text, "edited", "night", None)
    assert (room.item(item).status, room.sql("SELECT closed_as FROM reviews")) == ("published", [("decided",)])
    assert not any(check_posts(room.db, "toots").values())
    assert {"correction", "correction asked", "corrected"} <= {row.step for row in trail(room.db, item)}
    assert channels_with_work(room.db, room.config) == []


def test_a_correction_updates_the_card(room, mastodon):
    item = published(room)
    [(before,)] = room.sql("SELECT card_version FROM reviews")
    correct(room, item)
    assert room.sql("SELECT card_version FROM reviews")[0].card_version > before


def test_a_stranger_or_a_text_that_breaks_the_rules_is_refused_and_logged(room, mastodon):
    item = published(room)
    with pytest.raises(Refused, match="not an editor"):
        correct(room, item, actor=Actor("slack", "U0STRANGER"))
    with pytest.raises(Refused, match="not an editor"):
        editor.retract(room.db, room.config, Actor("command line", "mallory"), item)
    with pytest.raises(Refused, match="was not saved"):
        correct(room, item, "Long " * 200)
    with pytest.raises(Refused, match="toots"):
        correct(room, item, channel="toot")
    assert (len(room.sql("SELECT 1 FROM refusals")), len(room.sql("SELECT 1 FROM revisions")), requests(room)) == (
        4,
        1,
        [],
    )


@pytest.mark.parametrize("moment", ["signing in", "sending", "refused"])
@pytest.mark.parametrize("action", ["correct", "retract"])
def test_an_editor_wins_whenever_the_dispatcher_is_overtaken(room, mastodon, moment, action):
    item = room.approved()
    call = ("GET", ME) if moment == "signing in" else ("POST", CREATE)
    with meanwhile(room, mastodon, *call, answer(429) if moment == "refused" else lambda work: work()):
        wanted = [correct(room, item)] if action == "correct" else retract(room, item) and []
    room.sql("UPDATE channels SET held_until = now()")
    room.publish()
    assert mastodon.texts == wanted
    assert len(mastodon.calls("PUT", STATUS) + mastodon.calls("DELETE", STATUS)) == (moment == "sending")
    assert room.states == ["published" if wanted else "retracted" if moment == "sending" else "dropped"]


@pytest.mark.parametrize("action", ["correct", "retract", "reschedule"])
def test_a_post_changed_after_the_dispatcher_read_it_does_not_leave_as_it_was(room, mastodon, monkeypatch, action):
    item = room.approved()
    old = room.posts[0].final_text
    acts = {
        "correct": lambda: correct(room, item),
        "retract": lambda: retract(room, item),
        "reschedule": lambda: editor.reschedule(
            room.db, room.config, EDITOR, item, "toots", now() + timedelta(hours=1)
        ),
    }
    monkeypatch.setattr(Mastodon, "prepare", lambda *_: acts[action]() and {})
    room.publish()
    assert (mastodon.calls("POST", CREATE), room.posts[0].final_text == old) == ([], action != "correct")


def test_a_retraction_during_a_send_that_fails_leaves_nothing_for_a_person(room, mastodon):
    item = room.approved()
    with meanwhile(room, mastodon, "POST", CREATE, answer(422)):
        retract(room, item)
    assert (room.states, room.alerts, requests(room)) == (["dropped"], [], ["done"])


def test_a_failed_post_can_be_corrected_and_resent(room, mastodon):
    mastodon.inject("POST", CREATE, answer(422))
    item = published(room)
    text = correct(room, item)
    room.resolve(item, "toots", "resend")
    room.publish()
    assert mastodon.texts == [text]


@pytest.mark.parametrize("fault", [drop_before, drop_after])
def test_a_post_in_doubt_keeps_its_payload_and_is_corrected_once_it_is_live(room, mastodon, fault):
    item = in_doubt(room, mastodon, fault)
    text = correct(room, item)
    room.let_requests_land()
    room.publish()
    assert (mastodon.texts, room.posts[0].final_text) == ([text], text)
    assert len({call.body for call in mastodon.calls("POST", CREATE)}) == 1


def test_a_later_correction_waits_until_an_earlier_one_cannot_overtake_it(room, mastodon):
    item, late = published(room), []
    mastodon.inject("PUT", STATUS, lambda work: late.append(work))
    first = correct(room, item, "First")
    room.publish()
    second = correct(room, item, "Second")
    room.publish()
    assert mastodon.texts == [first]
    late[0]()
    room.sql("UPDATE post_requests SET lands_by = now()")
    room.publish()
    assert (mastodon.texts, room.posts[0].final_text, requests(room)) == ([second], second, ["done", "done"])


def test_a_correction_never_recreates_a_deleted_post(room, mastodon):
    item = published(room)
    mastodon.delete_by_hand(room.posts[0].platform_post_id)
    correct(room, item)
    room.publish()
    assert (mastodon.texts, requests(room)) == ([], ["failed"])
    assert "no longer on the platform" in room.alerts[0]
    assert "correction failed" in room.posts[0].error
    assert any("correction" in problem for problem in map(str, list_problems(room.db, [], ["toots"])))


def test_a_missing_scope_fails_the_request_in_the_end_and_stops_no_post(room, mastodon):
    retract(room, published(room))
    mastodon.inject("DELETE", STATUS, answer(403), None)
    published(room, "Another story")
    assert channels_with_work(room.db, room.config) == []  # it backs off
    for _ in range(8):
        room.publish()
    assert (room.states, requests(room), len(room.alerts)) == (["published"] * 2, ["failed"], 1)


def test_a_rate_limit_defers_a_retraction_and_spends_no_try(room, mastodon):
    retract(room, published(room))
    mastodon.inject("DELETE", STATUS, mastodon.throttled(now() + timedelta(minutes=9)))
    room.publish()
    room.publish()
    assert (len(mastodon.calls("DELETE", STATUS)), room.sql("SELECT tries FROM post_requests")) == (1, [(0,)])


@pytest.mark.parametrize(
    "fault", [drop_before, drop_after, answer(404, "<html>"), lambda work: Response({"id": "not really deleted"})]
)
def test_a_retraction_is_verified_and_goes_through_a_pause(room, mastodon, fault):
    item = published(room)
    set_paused(room.db, room.config, None, True)
    mastodon.inject("DELETE", STATUS, fault)
    retract(room, item)
    for _ in range(3):
        room.publish()
    assert (mastodon.texts, room.states, requests(room)) == ([], ["retracted"], ["done"])
    assert "already" in words(retract(room, item)[0])
    with pytest.raises(Refused, match="nothing to correct"):
        correct(room, item)


def test_a_token_that_cannot_read_checks_a_retraction_by_deleting_again(room, mastodon):
    retract(room, published(room))
    mastodon.inject("GET", STATUS, answer(403), None)
    room.publish()
    room.publish()
    assert (len(mastodon.calls("DELETE", STATUS)), requests(room), room.alerts) == (2, ["done"], [])


def test_a_retraction_in_doubt_waits_then_deletes_every_copy(room, mastodon):
    item = in_doubt(room, mastodon, drop_after)
    mastodon.add(mastodon.texts[0])
    mastodon.add("Posted by hand")
    retract(room, item)
    room.publish()
    assert len(mastodon.texts) == 3
    room.let_requests_land()
    room.publish()
    room.publish()
    assert (mastodon.texts, room.states, requests(room)) == (["Posted by hand"], ["retracted"], ["done"])


def test_a_retraction_in_doubt_stops_the_repeat_and_catches_a_very_late_post(room, mastodon):
    late = []
    retract(room, in_doubt(room, mastodon, late.append))
    room.let_requests_land()
    room.publish()
    assert (room.states, requests(room), room.alerts) == (["dropped"], ["verifying"], [])
    late[0]()
    room.publish()
    assert (mastodon.texts, room.states, len(mastodon.calls("POST", CREATE))) == ([], ["retracted"], 1)


def test_a_retraction_that_cannot_search_goes_to_a_person_and_still_stands(room, mastodon):
    item = in_doubt(room, mastodon, drop_after)
    mastodon.inject("GET", TIMELINE, answer(403), None)
    retract(room, item)
    room.let_requests_land()
    for _ in range(8):
        room.publish()
    assert room.states == ["needs_person"]
    room.resolve(item, "toots", Posted(mastodon.statuses[0]["id"]))
    room.publish()
    room.publish()
    assert (mastodon.texts, room.states, requests(room)) == ([], ["retracted"], ["done"])


def test_a_dropped_post_can_be_approved_again(room, mastodon):
    item = room.approved()
    retract(room, item)
    reopen(room.db, room.config, EDITOR, item)
    room.decide(item)
    room.publish()
    assert (room.states, len(mastodon.texts)) == (["published"], 1)


def test_where_the_platform_cannot_the_editor_is_told_what_to_do(room, mastodon, monkeypatch):
    room.configure(channels={"toots": mastodon.settings, "box": {"kind": "outbox"}})
    monkeypatch.setattr(Mastodon, "cannot_correct", "it has no edits")
    item = room.approved()
    text = correct(room, item)  # possible until it has left
    room.publish()
    with pytest.raises(Refused) as refusal:
        correct(room, item, "Again")
    assert "it has no edits. To take it down: newsposts retract" in words(refusal.value)
    monkeypatch.setattr(Mastodon, "cannot_retract", "it has no deletes")
    box, toots = retract(room, item)
    assert (isinstance(box, Refused), isinstance(toots, Refused)) == (False, True)
    assert f"delete it by hand at {mastodon.statuses[0]['url']}" in words(toots)
    room.publish()
    assert (room.states, mastodon.texts) == (["retracted", "published"], [text])


def test_a_removed_channels_requests_fail_aloud(room, mastodon):
    retract(room, published(room))
    room.configure(channels={"box": {"kind": "outbox"}})
    room.publish()
    assert (requests(room), "no longer in the config" in room.alerts[0]) == (["failed"], True)


def test_rescheduling_moves_a_post_and_waives_its_age(room):
    item = room.approved(age=timedelta(hours=2))
    room.configure(max_age="1h")
    editor.reschedule(room.db, room.config, EDITOR, item, "box", time := now() + timedelta(hours=5))
    room.publish()
    assert (room.states, room.posts[0].due_at) == (["scheduled"], time)
    editor.reschedule(room.db, room.config, EDITOR, item, "box", now())
    room.publish()
    assert room.states == ["published"]
    with pytest.raises(Refused, match="only a scheduled post"):
        editor.reschedule(room.db, room.config, EDITOR, item, "box", time)


def test_an_incomplete_post_is_completed_with_backoff(room, mastodon, monkeypatch):
    send, calls = Mastodon.send, []

    def complete(self, session, post, post_id):
        calls.append(post_id)
        if len(calls) == 1:
            raise OSError("the upload broke")

    monkeypatch.setattr(Mastodon, "send", lambda *given: Posted(send(*given).id, incomplete="it has no image"))
    monkeypatch.setattr(Mastodon, "complete", complete)
    published(room)
    room.publish(skip_backoff=False)
    assert (calls, room.posts[0].error) == ([], "repair waiting: it has no image")
    for _ in range(3):
        room.publish()
    assert (calls, room.posts[0].error) == (list(mastodon.live) * 2, None)


@pytest.mark.parametrize("seed", range(3))
def test_the_last_word_stands_under_lost_replies_and_parallel_dispatchers(room, mastodon, seed):
    chance, done = random.Random(seed), threading.Event()
    items = [room.approved(f"Story {number}") for number in range(4)]
    wanted = {post.item_hash: post.final_text for post in room.posts}
    for method, path in (("POST", CREATE), ("PUT", STATUS), ("DELETE", STATUS)):
        for _ in range(3):
            mastodon.inject(method, path, chance.choice([drop_before, drop_after, lambda work: work()]))

    def keep_dispatching():
        while not done.is_set():
            dispatch(room.store, room.config, ["toots"], skip_backoff=True)

    def settled():
        room.let_requests_land()
        room.sql("UPDATE post_requests SET lands_by = now()")
        room.publish()
        return "waiting" not in requests(room) and "uncertain" not in room.states

    with ThreadPoolExecutor(2) as pool:
        workers = [pool.submit(keep_dispatching) for _ in range(2)]
        try:
            for turn in range(12):
                done.wait(chance.random() / 25)
                if (item := chance.choice(items)) in wanted and chance.random() < 0.2:
                    retract(room, item)
                    del wanted[item]
                elif item in wanted:
                    wanted[item] = correct(room, item, f"Turn {turn}")
        finally:
            done.set()
    assert [worker.result() for worker in workers] == [None, None]
    eventually(settled, 20)
    assert sorted(mastodon.texts) == sorted(wanted.values())
    assert {post.item_hash: post.final_text for post in room.posts if post.state == "published"} == wanted


def test_the_commands_change_the_outbox(room):
    item = room.approved()
    page, text = room.path / "data/outbox/box/index.html", f"<b>Mended</b> {room.item(item).link}"
    assert "is scheduled for" in room.cli("reschedule", item[:8], "box", "--at", "now", "--as", "desk").stdout
    room.publish()
    assert "will be corrected" in room.cli("correct", item[:8], "box", "--text", text, "--as", "desk").stdout
    room.publish()
    assert ("&lt;b&gt;Mended" in page.read_text(), page.read_text().count("<article")) == (True, 1)
    assert "will be deleted" in room.cli("retract", item[:8], "--as", "desk").stdout
    room.publish()
    assert "Mended" not in page.read_text() + page.with_name("feed.xml").read_text()
