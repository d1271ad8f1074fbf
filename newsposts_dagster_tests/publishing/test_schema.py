"""Raw SQL cannot create an unapproved or a second post."""

import psycopg
import pytest

from newsposts_dagster_tests.fakes.mastodon import CREATE
from newsposts_dagster_tests.fakes.server import drop_before
from newsposts_dagster_tests.publishing.test_corrections import correct, in_doubt, published, retract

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
    room.configure(review={"timeout": "0.000001s" if verdict == "timed_out" else "1h"})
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
    [
        ("digest, 'approved', NULL", "1h"),
        ("'other', 'approved', 'desk'", "1h"),
        ("digest, 'approved', 'desk'", "0.000001s"),
    ],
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


CORRECTION = """INSERT INTO revisions (item_hash, content, origin, editor, source_text)
                SELECT item_hash, '{"box": {"text": "New"}, "other": {"text": "New"}}', 'correction', 'desk', ''
                FROM items"""
APPROVE_CORRECTION = """INSERT INTO decisions (revision_id, item_hash, digest, verdict, editor, door, channels)
                        SELECT id, item_hash, digest, 'approved', %s, 'sql', %s
                        FROM revisions WHERE origin = 'correction'"""
TAKE_LATEST = """UPDATE publish_log p SET decision_id = d.id, revision_id = d.revision_id, digest = d.digest,
                        final_text = (SELECT text FROM drafts t WHERE t.revision_id = d.revision_id
                                      AND t.channel = p.channel) {}
                 FROM decisions d WHERE d.id = (SELECT max(id) FROM decisions)"""


def test_a_correction_cannot_stand_in_for_an_approval(room):
    item = room.story()
    room.sql(CORRECTION)
    refused(room, APPROVE_CORRECTION, "desk", ["box"])
    room.decide(item)
    for editor, channels in (("night", ["box"]), ("desk", ["other"]), ("desk", ["box", "other"])):
        refused(room, APPROVE_CORRECTION, editor, channels)
    room.sql(APPROVE_CORRECTION, "desk", ["box"])
    refused(room, FROM_DECISION, "other", "other")
    refused(room, TAKE_LATEST.format(""))  # nobody requested it


def test_a_correction_cannot_revive_or_resend_a_post(room):
    item = room.approved()
    retract(room, item)
    room.sql(CORRECTION)
    room.sql(APPROVE_CORRECTION, "desk", ["box"])
    assert room.states == ["dropped"]
    refused(room, TAKE_LATEST.format(", state = 'scheduled'"))


def test_a_post_in_doubt_is_neither_reworded_nor_repeated_after_its_retraction(room, mastodon):
    item = in_doubt(room, mastodon, drop_before)
    correct(room, item)
    refused(room, TAKE_LATEST.format(""))
    retract(room, item)
    refused(room, "UPDATE publish_log SET state = 'sending', attempt = attempt + 1")


@pytest.mark.parametrize("change", ["state = 'scheduled'", "state = 'scheduled', platform_post_id = NULL"])
def test_a_post_that_is_still_live_cannot_be_scheduled_again_even_by_an_editor(room, change):
    published(room)
    room.sql("UPDATE publish_log SET state = 'needs_person'")
    room.sql("INSERT INTO post_actions (post_id, action, editor) VALUES (1, 'resend', 'desk')")
    refused(room, f"UPDATE publish_log SET action_id = 1, {change}")
