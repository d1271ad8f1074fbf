"""Raw SQL cannot create an unapproved or a second post."""

import psycopg
import pytest

from newsposts_dagster_tests.fakes.mastodon import CREATE
from newsposts_dagster_tests.fakes.server import drop_before

COLUMNS = "item_hash, channel, decision_id, revision_id, digest, final_text, fresh_from, wanted_at, due_at"
FROM_DECISION = f"""
    INSERT INTO publish_log ({COLUMNS})
    SELECT d.item_hash, %s, d.id, d.revision_id, d.digest, t.text, now(), now(), now()
    FROM decisions d JOIN drafts t ON t.revision_id = d.revision_id AND t.channel = %s"""


def refused(room, query, *params):
    with pytest.raises(psycopg.errors.IntegrityError):
        room.sql(query, *params)


def test_no_post_without_a_decision(room):
    room.story()
    refused(
        room,
        f"""INSERT INTO publish_log ({COLUMNS})
            SELECT item_hash, 'box', 1, id, digest, content -> 'box' ->> 'text', now(), now(), now() FROM revisions""",
    )


@pytest.mark.parametrize("verdict", ["rejected", "timed_out"])
def test_no_post_under_a_decision_that_did_not_approve(room, verdict):
    room.configure(review={"timeout": "0s" if verdict == "timed_out" else "1h"})
    item = room.story()
    room.settle() if verdict == "timed_out" else room.decide(item, verdict)
    refused(room, FROM_DECISION, "box", "box")


def test_no_second_post_and_none_for_a_channel_that_was_left_out(room):
    room.configure(channels={"box": {"kind": "outbox"}, "other": {"kind": "outbox"}})
    room.decide(room.story(), only=["box"])
    for channel, text_of in (("box", "box"), ("other", "other"), ("invented", "box")):
        refused(room, FROM_DECISION, channel, text_of)


@pytest.mark.parametrize(
    ("values", "timeout"),
    [("digest, 'approved', NULL", "1h"), ("'other', 'approved', 'desk'", "1h"), ("digest, 'approved', 'desk'", "0s")],
)
def test_an_approval_needs_an_editor_the_right_digest_and_time(room, values, timeout):
    room.configure(review={"timeout": timeout})
    room.story()
    refused(
        room,
        f"""INSERT INTO decisions (revision_id, item_hash, digest, verdict, editor, door, channels)
            SELECT id, item_hash, {values}, 'sql', '{{box}}' FROM revisions""",
    )


@pytest.mark.parametrize(
    "query",
    [
        "UPDATE publish_log SET state = 'scheduled'",
        "UPDATE publish_log SET state = 'sending', attempt = attempt + 1",
        "UPDATE publish_log SET final_text = 'Other words'",
        "UPDATE publish_log SET channel = 'moved'",
        "UPDATE publish_log SET key = gen_random_uuid()",
        "DELETE FROM publish_log",
        "TRUNCATE items CASCADE",
        'UPDATE revisions SET content = \'{"box": {"text": "Other words"}}\'',
        "UPDATE decisions SET channels = '{box,other}'",
        "DELETE FROM publish_attempts",
    ],
)
def test_a_published_post_and_its_record_cannot_be_undone(room, query):
    room.approved()
    room.publish()
    refused(room, query)


def test_a_send_is_undone_only_on_proof(room):
    room.approved()
    room.sql("UPDATE publish_log SET state = 'sending', attempt = 1")
    refused(room, "UPDATE publish_log SET state = 'scheduled'")


def test_doubt_sticks(room, mastodon):
    mastodon.inject("POST", CREATE, drop_before)
    room.approved()
    room.publish()
    for state in ("scheduled", "expired", "failed", "dropped"):
        refused(room, "UPDATE publish_log SET state = %s, doubted = false", state)
    room.sql("UPDATE publish_log SET state = 'needs_person', doubted = false")
    for state in ("scheduled", "dropped"):
        refused(room, "UPDATE publish_log SET state = %s", state)
    assert room.sql("SELECT doubted FROM publish_log") == [(True,)]
