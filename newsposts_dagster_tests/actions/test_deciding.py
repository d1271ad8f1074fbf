from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from newsposts_dagster.actions.access import Actor
from newsposts_dagster.actions.decide import approve, reject
from newsposts_dagster.actions.revise import edit, redraft, reopen
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.review.deadlines import time_out
from newsposts_dagster.store.items import expire_unasked
from newsposts_dagster_tests.newsroom import EDITOR
from newsposts_dagster_tests.review.slack_scenes import pass_the_deadline

TWO = {"box": {"kind": "outbox", "max_length": 100}, "other": {"kind": "outbox"}}


def test_an_edit_keeps_the_other_channels_and_waits_for_approval(room):
    room.configure(channels=TWO)
    item = room.story()
    text = f"  Open again. {room.item(item).link}"
    edit(room.db, room.config, EDITOR, item, {"box": text})
    room.settle()
    assert room.posts == []
    room.decide(item)
    box, other = room.posts
    assert (box.final_text, box.decision, box.approver) == (text, "edited", "desk")
    assert (other.final_text[:12], other.decision) == ("Port reopens", "approved")


@pytest.mark.parametrize(
    ("text", "reason"), [("x" * 101, "too long: 101"), ("No link", "lacks the source link"), (" ", "empty")]
)
def test_an_edit_that_breaks_a_rule_is_refused_with_the_reason(room, text, reason):
    room.configure(channels=TWO)
    with pytest.raises(Refused, match=reason):
        edit(room.db, room.config, EDITOR, room.story(), {"box": text})
    assert len(room.sql("SELECT id FROM revisions")) == 1


def test_only_the_named_channels_are_approved(room):
    room.configure(channels=TWO)
    item = room.story()
    with pytest.raises(Refused, match='did you mean "other"'):
        room.decide(item, only=["othr"])
    room.decide(item, only=["other"])
    assert [post.channel for post in room.posts] == ["other"]


def test_a_stranger_is_refused_and_logged(room):
    with pytest.raises(Refused, match="not an editor"):
        room.decide(room.story(), actor=Actor("command line", "mallory"))
    assert (room.posts, room.sql("SELECT who, action FROM refusals")) == ([], [("mallory", "approved")])


def test_silence_is_logged_and_never_publishes(room):
    room.configure(review={"timeout": "0.000001s"})
    item = room.story()
    with pytest.raises(Refused, match="deadline"):
        room.decide(item)
    room.settle()
    assert room.sql("SELECT verdict, editor FROM decisions") == [("timed_out", None)]
    assert (room.item(item).status, room.posts) == ("timed_out", [])


def test_editors_at_once_make_one_decision(room):
    item = room.story()

    def attempt(decide):
        with room.store.connect() as db:
            try:
                return decide(db, room.config, EDITOR, item)
            except Refused:
                return None

    with ThreadPoolExecutor(6) as pool:
        [decision] = filter(None, pool.map(attempt, [approve, reject] * 3))
    assert len(room.posts) == len(decision.approved)


def test_a_redraft_voids_the_old_draft_and_passes_on_the_note(room, model):
    room.configure(review={"max_open": 1})
    item = room.story()
    old = room.item(item).revision_id
    redraft(room.db, room.config, EDITOR, item, "mention the storm")
    with pytest.raises(Refused, match="replaced"):
        room.decide(item)
    room.poll()
    assert "mention the storm" in model.prompts[1]["messages"][0]["content"]
    with pytest.raises(Refused, match="replaced"):
        room.decide(item, revision_id=old)
    room.decide(item)
    assert room.states == ["scheduled"]


def test_reopening_waives_a_storys_age(room):
    item = room.story(age=timedelta(days=9))
    reopen(room.db, room.config, EDITOR, item)
    room.poll()
    room.decide(item)
    room.publish()
    assert room.states == ["published"]
    with pytest.raises(Refused, match="already posted"):
        reopen(room.db, room.config, EDITOR, item)


def test_reopening_offers_only_the_channels_that_were_not_posted(room):
    room.configure(channels=TWO)
    item = room.story()
    room.decide(item, only=["box"])
    room.publish()
    reopen(room.db, room.config, EDITOR, item)
    assert list(room.decide(item).approved) == ["other"]


@pytest.mark.parametrize("ending", ["rejected", "approved", "timed_out", "stale"])
@pytest.mark.parametrize("status", ["published", "approved"])
def test_however_a_reopened_draft_ends_the_earlier_post_gives_the_status(room, ending, status):
    room.configure(channels=TWO)
    item = room.story()
    room.decide(item, only=["box"])
    if status == "published":
        room.publish()
    reopen(room.db, room.config, EDITOR, item)
    if ending == "timed_out":
        pass_the_deadline(room)
        time_out(room.db, room.config)
    elif ending == "stale":
        room.sql("UPDATE reviews SET asked_at = NULL, deadline = NULL")
        room.sql("UPDATE items SET fresh_from = now() - interval '9 days'")
        expire_unasked(room.db, room.config.max_age)
    else:
        room.decide(item, ending)
    assert room.item(item).status == status
