"""Situations that the Slack tests share."""

from newsposts_dagster.content.images import Image
from newsposts_dagster.content.post_parts import PostImage
from newsposts_dagster.doors.slack.review_pass import review_pass
from newsposts_dagster.store.media import store_image
from newsposts_dagster_tests.fakes.server import drop_before
from newsposts_dagster_tests.fakes.site import picture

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


def stored_picture(room, number, alt=""):
    """Quicker than an upload, which starts a process."""
    store_image(room.db, image := Image(picture((20 + number, 20)), "image/png"))
    return PostImage.of(image, alt)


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
