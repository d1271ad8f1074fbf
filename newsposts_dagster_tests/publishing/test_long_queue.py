"""A queue in which nothing has changed is not booked again, and its stored times serve the editors."""

from datetime import timedelta

import pytest

from newsposts_dagster.actions.correct import retract
from newsposts_dagster.core.clock import now
from newsposts_dagster.publishing.dispatcher import channels_with_work
from newsposts_dagster.rules.pacing import Timetable
from newsposts_dagster.store import timetable
from newsposts_dagster.store.timetable import openings
from newsposts_dagster_tests.newsroom import EDITOR


@pytest.fixture
def booked(room, monkeypatch):
    """How many posts have been booked since a queue of three was planned."""
    room.configure(channels={"box": {"kind": "outbox", "min_gap": "10m"}})
    for title in ("Alpha", "Beta", "Gamma", "Delta"):
        room.approved(title)
    room.publish()
    wishes, book = [], Timetable.book
    monkeypatch.setattr(Timetable, "book", lambda table, given: wishes.extend(given) or book(table, given))
    return wishes


def minutes(time):
    return round((time - now()) / timedelta(minutes=1))


def test_a_post_whose_wait_shrinks_by_seconds_does_not_sit_out_the_old_one(room):
    room.approved()
    for seconds in (600, 590):
        room.tamper(f"UPDATE publish_log SET retry_at = now() + interval '{seconds} s'")
        channels_with_work(room.db, room.config)
    assert room.sql("SELECT due_at = retry_at FROM publish_log") == [(True,)]


def test_a_queue_is_booked_again_only_after_a_change(room, booked):
    assert (channels_with_work(room.db, room.config), booked) == ([], [])
    retract(room.db, room.config, EDITOR, room.item("Beta").item_hash)
    channels_with_work(room.db, room.config)
    assert [minutes(post.due_at) for post in room.posts[2:]] == [10, 20]
    room.configure(channels={"box": {"kind": "outbox"}})
    assert channels_with_work(room.db, room.config) == ["box"]


def test_an_opening_comes_from_the_stored_times_and_the_approvals_since(room, booked, monkeypatch):
    monkeypatch.setattr(timetable, "SHORT_QUEUE", 2)
    room.approved("Epsilon")
    booked.clear()
    [time] = openings(room.db, room.config, "", ["box"], now() + timedelta(days=1)).values()
    assert (minutes(time), len(booked)) == (50, 1)
