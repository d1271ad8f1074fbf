"""An unsent post whose source changes its meaning is held until an editor answers."""

import re
from datetime import timedelta

import psycopg
import pytest

from newsposts_dagster.actions.access import Actor
from newsposts_dagster.actions.correct import correct, reschedule
from newsposts_dagster.actions.revise import edit, redraft
from newsposts_dagster.actions.source_changes import answer_source_change
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.ingest.identity import item_updates
from newsposts_dagster.publishing.dispatcher import channels_with_work
from newsposts_dagster.review.source_change import held_changes
from newsposts_dagster.store import posts
from newsposts_dagster_tests.fakes.server import drop_after, drop_before
from newsposts_dagster_tests.fakes.site import FakeSite
from newsposts_dagster_tests.newsroom import EDITOR

FIRST, REVERSED, THIRD = "Port reopens after storm", "Port stays shut after storm", "Port half open after storm"


def reword(room, title=None, summary=None):
    story = room.site.feeds["news"][0]
    story.title, story.summary = title or story.title, summary or story.summary
    room.poll()


def answer(room, item, choice, actor=EDITOR):
    return answer_source_change(room.db, room.config, actor, item, choice, seen=room.item(item).source_version)


def sent(room):
    room.publish()
    return [row.text.splitlines()[0] for row in room.sql("SELECT text FROM outbox_posts ORDER BY posted_at")]


def holds(room):
    return [alert for alert in room.alerts if "is held" in alert]


def test_a_reversed_headline_holds_the_post_until_an_editor_sends_it(room):
    item = room.approved()
    reword(room, REVERSED)
    assert channels_with_work(room.db, room.config) == sent(room) == []
    [alert] = room.alerts
    assert FIRST in alert and REVERSED in alert and "source has changed" in room.posts[0].error
    with pytest.raises(Refused, match="not an editor"):
        answer(room, item, "send", Actor("slack", "U0STRANGER"))
    reschedule(room.db, room.config, EDITOR, item, "box", now())
    correct(room.db, room.config, EDITOR, item, "box", f"Port news\n{room.item(item).link}")
    room.sql("UPDATE publish_log SET source_changed = false")
    with pytest.raises(psycopg.errors.CheckViolation, match="only an editor"):
        room.sql("UPDATE publish_log SET accepted_versions = '{0,1}'")
    assert sent(room) == []
    answer(room, item, "send")
    assert (sent(room), room.alerts) == (["Port news"], [])


def test_a_typo_holds_nothing_and_a_summary_alone_does(room):
    room.approved("Port reopns after storm", "All 12 ships are movng.")
    reword(room, "Port reopens, after storm", "All 12 ships are moving.")
    assert holds(room) == []
    reword(room, summary="All 2 ships are moving.")
    assert sent(room) == []
    assert "“All 12 ships are movng.” to “All 2 ships are moving.”" in held_changes(room.db)[0].lines()[-1]
    reword(room, summary="All 12 ships are moving.")
    assert sent(room) == ["Port reopns after storm"]


def test_slips_cannot_add_up_to_another_word(room):
    room.approved("Port was storing coal")
    for title in ("Port was string coal", "Port was stirring coal"):
        reword(room, title)
    assert sent(room) == []


def test_a_waiver_covers_one_change_and_a_change_that_is_taken_back_needs_none(room):
    item = room.approved()
    for title, held in ((REVERSED, 1), (FIRST, 0), (REVERSED, 1)):
        reword(room, title)
        assert len(holds(room)) == held
    answer(room, item, "send")
    reword(room, THIRD)
    assert sent(room) == [] and THIRD in holds(room)[0]
    with pytest.raises(Refused, match="not been shown"):
        answer_source_change(room.db, room.config, EDITOR, item, "send", seen=1)
    reword(room, REVERSED)
    assert (sent(room), holds(room)) == ([FIRST], [])


def test_a_change_before_the_approval_holds_even_an_edited_draft(room):
    item = room.story()
    reword(room, REVERSED)
    edit(room.db, room.config, EDITOR, item, {"box": f"Open again {room.item(item).link}"})
    room.decide(item)
    assert sent(room) == [] and len(holds(room)) == 1
    answer(room, item, "drop")
    assert (room.states, holds(room)) == (["dropped"], [])


def test_a_redraft_replaces_only_what_has_not_left(room):
    room.configure(channels={"box": {"kind": "outbox"}, "late": {"kind": "outbox", "delay": "1h"}})
    item = room.approved()
    assert sent(room) == [FIRST]
    reword(room, REVERSED, "No ship is moving.")
    assert held_changes(room.db)[0].held == ["late"]
    assert any("The post is unchanged" in alert for alert in room.alerts)
    answer(room, item, "redraft")
    room.poll()
    room.decide(item, send_at=now())
    assert (sent(room), holds(room)) == ([FIRST, REVERSED], [])


def test_a_redraft_keeps_the_time_that_was_chosen(room):
    item, embargo = room.story(), now() + timedelta(days=3)
    room.decide(item, send_at=embargo)
    reword(room, REVERSED)
    redraft(room.db, room.config, EDITOR, item, None)
    room.poll()
    room.decide(item)
    assert sent(room) == [] and [(post.state, post.due_at) for post in room.posts] == [("scheduled", embargo)]
    assert room.sql("SELECT fresh_from FROM publish_log") == [(embargo,)]


def test_a_rewrite_that_becomes_a_story_of_its_own_holds_the_first_one(room, site):
    room.approved()
    site.feeds["news"][0].guid = "made from the new title"
    reword(room, "Harbour closure extended", "No ship may leave.")
    assert sent(room) == [] and "Harbour closure extended" in holds(room)[0]


def test_status_lists_a_hold_and_the_command_line_answers_the_change_that_it_showed(room):
    item = room.approved()
    for title in (REVERSED, THIRD):
        reword(room, title)
    assert f"newsposts changed {item[:8]}" in room.cli("status").stdout
    assert "not been shown" in room.cli("changed", item, "--send", "--as", "desk", status=1).stderr
    assert THIRD in room.cli("changed").stdout
    room.cli("changed", item, "--send", "--as", "desk")
    assert sent(room) == [FIRST]


def test_a_worker_that_read_the_post_before_the_change_cannot_send_it(room):
    room.approved()
    [post] = posts.select_posts(room.db, "true")
    reword(room, REVERSED)
    assert posts.begin_attempt(room.db, post, {}, timedelta(seconds=5)) is None


@pytest.mark.parametrize(("choice", "live"), [("send", 1), ("drop", 0)])
def test_the_safe_repeat_of_a_post_in_doubt_is_held_too(room, mastodon, choice, live):
    item = room.approved()
    mastodon.inject("POST", "/api/v1/statuses", drop_before)
    room.publish()
    reword(room, REVERSED)
    room.let_requests_land()
    room.publish()
    assert (room.states, len(mastodon.statuses), len(holds(room))) == (["uncertain"], 0, 1)
    with pytest.raises(Refused, match="may be live"):
        answer(room, item, "redraft")
    answer(room, item, choice)
    assert holds(room) == []
    room.publish()
    assert len(mastodon.statuses) == live


def test_nor_is_it_repeated_once_its_page_has_gone(room, site, mastodon):
    room.approved()
    mastodon.inject("POST", "/api/v1/statuses", drop_before)
    room.publish()
    site.pages.clear()
    room.let_requests_land()
    room.publish()
    assert (room.states, len(mastodon.statuses)) == (["uncertain"], 0) and "has gone" in room.posts[0].error


def test_an_aggregators_changing_points_are_no_change(room, site, monkeypatch):
    monkeypatch.setattr(item_updates, "_AGGREGATOR_FEED", re.compile(re.escape(site.url)))
    room.approved(summary="Points: 10")
    reword(room, summary="Points: 99")
    assert len(sent(room)) == 1 and room.sql("SELECT count(*) FROM entries") == [(1,)]


def test_a_held_post_in_doubt_is_still_looked_for(room, mastodon):
    room.approved()
    mastodon.inject("POST", "/api/v1/statuses", drop_after)
    room.publish()
    reword(room, REVERSED)
    room.publish()
    assert (room.states, holds(room)) == (["published"], [])


def test_another_outlets_copy_changes_nothing(room, site):
    with FakeSite() as other:
        room.configure(sources=[{"name": "news", "url": site.feed_url()}, {"name": "other", "url": other.feed_url()}])
        item = room.approved()
        copy = other.publish(FIRST, "Ships are moving again.", link=room.item(item).link)
        room.poll()
        copy.title, copy.summary = REVERSED, "No ship is moving."
        room.poll()
    assert (sent(room), room.alerts) == ([FIRST], [])


def test_a_story_that_its_feed_lists_twice_is_not_reworded_at_every_poll(room, site):
    item = room.approved()
    site.publish(FIRST, "A shorter summary.", guid="again")
    for number in range(3):
        site.publish(f"Other news {number}")
        room.ingest()
    assert room.sql("SELECT count(*) FROM entries WHERE item_hash = %s", item) == [(2,)]
