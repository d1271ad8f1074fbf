"""Situations that the Slack tests share."""

from newsposts_dagster.doors.slack.review_pass import review_pass
from newsposts_dagster_tests.fakes.server import drop_before

NIGHT, STRANGER = "U0NIGHT", "U0STRANGER"
POST = "/api/chat.postMessage"


def tick(room):
    """What the sensor does."""
    review_pass(room.db, room.config, may_block=False)


def retitle(room, title):
    room.site.feeds["news"][0].title = title
    room.ingest()
    tick(room)


def outboxes(room, *names, **options):
    room.configure(channels={name: {"kind": "outbox", **options} for name in names})


def refusals(room):
    return room.sql("SELECT who, action FROM refusals ORDER BY id")


def pass_the_deadline(room):
    room.sql("UPDATE reviews SET deadline = now() - interval '1 second' WHERE asked_at IS NOT NULL")


def post_in_doubt(room, mastodon):
    """A send to Mastodon whose outcome stayed unknown for too long to repeat it."""
    item = room.approved()
    mastodon.inject("POST", "/api/v1/statuses", drop_before)
    room.publish()
    room.let_requests_land()
    room.tamper("UPDATE publish_log SET first_sent_at = now() - interval '3 hours'")
    room.publish()
    assert room.states == ["needs_person"]
    tick(room)
    return item
