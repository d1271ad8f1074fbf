"""What the separate send-once tables held keeps its meaning in `messages`."""

from uuid import uuid4

import pytest
from psycopg.types.json import Jsonb

from newsposts_dagster.clients.slack.api import CARD_EVENT, NOTE_EVENT, Slack, marked
from newsposts_dagster.core import database
from newsposts_dagster.review.passes import ask_editors, tell_editors
from newsposts_dagster.store.alerts import AlertCode, NoticeCode

ITEM = "a" * 64


@pytest.fixture
def earlier(room, monkeypatch):
    """The room's database, emptied and migrated only up to the last schema with those tables."""
    room.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    files = {name: path for name, path in database.migration_files().items() if name < "033"}
    with monkeypatch.context() as patch:
        patch.setattr(database, "migration_files", lambda: files)
        database.migrate(room.db)


def posted(room, text, event=NOTE_EVENT, channel=None):
    marker = uuid4()
    Slack(room.config.slack).post(channel or room.config.slack.channel, text, metadata=marked(event, marker))
    return marker


def test_what_was_waiting_or_in_doubt_reaches_slack_once(room, slack, earlier):
    room.sql(
        """INSERT INTO alerts (cause, message, sent_at, cleared_at, clear_sent_at) VALUES
               ('step a', 'landed', NULL, NULL, NULL), ('step b', 'lost', NULL, NULL, NULL),
               ('step c', 'untried', NULL, NULL, NULL), ('step d', 'told', now(), NULL, NULL),
               ('step e', 'mended', now(), now(), NULL), ('step f', 'over', now(), now(), now()),
               ('step g', 'brief', NULL, now(), NULL)"""
    )
    for text in ("answered", "unanswered"):
        query = "INSERT INTO slack_notes (channel, text, expires_at) VALUES (%s, %s, now() + interval '1h')"
        room.sql(query, room.config.slack.channel, text)
    landed = posted(room, "⚠ landed", channel=room.config.slack.alerts)
    doubts = {"alert 1": landed, "alert 2": uuid4(), "note 1": posted(room, "answered")}
    for name, marker in doubts.items():
        room.sql("INSERT INTO slack_sends VALUES (%s, %s, 1, now() - interval '1 minute')", name, marker)

    database.migrate(room.db)
    tell_editors(room.db, room.config)
    tell_editors(room.db, room.config)
    expected = ["answered", "unanswered", "⚠ landed", "⚠ lost", "⚠ untried", "✓ Cleared: mended"]
    assert sorted(message["text"] for message in slack.messages) == expected


def test_a_card_in_doubt_is_found_and_not_sent_again(room, slack, request):
    room.story()
    [(content,)] = room.sql("SELECT content FROM revisions")
    request.getfixturevalue("earlier")
    room.sql(
        """INSERT INTO items (item_hash, canonical_url, link, title, summary, source, first_seen_at, fresh_from,
                              partition_key, run_id, status)
           VALUES (%s, 'a', 'https://news.example/a', 'Port', '', 'news', now(), now(), '', '', 'new')""",
        ITEM,
    )
    query = "INSERT INTO revisions (item_hash, content, source_text, origin) VALUES (%s, %s, '', 'draft')"
    room.sql(query, ITEM, Jsonb(content))
    query = "UPDATE reviews SET card = 'sending', card_channel = %s, marker = %s, card_tried_at = now()"
    room.sql(query, room.config.slack.channel, posted(room, "Review", CARD_EVENT))

    database.migrate(room.db)
    assert (ask_editors(room.db, room.config), len(slack.messages)) == (1, 2)  # with the story's own card


def test_each_stored_alert_gets_its_code(room, earlier):
    causes = {
        "database held": (AlertCode.DATABASE_HELD, "", ""),
        "sources": (AlertCode.MANY_SOURCES, "", ""),
        "source changed times": (AlertCode.SOURCE, "changed times", ""),
        f"source changed {ITEM}": (NoticeCode.SOURCE_CHANGED, ITEM, ""),
        f"source hold {ITEM} 2": (AlertCode.SOURCE_HOLD, ITEM, "2"),
        "warning toots 0a1b": (AlertCode.CHANNEL_WARNING, "toots", "0a1b"),
        "review email": (AlertCode.REVIEW_EMAIL, "", ""),
        "slack socket": (AlertCode.SLACK_SOCKET, "", ""),
        "digest 2027-01-04 late": (NoticeCode.DIGEST_LATE, "2027-01-04", ""),
    }
    refusal = "digest 2027-01-04 refused ann@news.example"
    room.sql("INSERT INTO digests VALUES ('2027-01-04', now(), now(), 1)")
    room.sql("INSERT INTO digest_deliveries VALUES ('2027-01-04', 'email', 'ann@news.example', 'refused', '{}')")
    room.sql("INSERT INTO alerts (cause, message) SELECT c, c FROM unnest(%s::text[]) AS c", [*causes, refusal])

    database.migrate(room.db)
    [(delivery,)] = room.sql("SELECT id FROM messages WHERE kind = 'digest_email'")
    causes[refusal] = (NoticeCode.DIGEST_UNDELIVERED, "2027-01-04", f"refused {delivery}")
    assert {row[0]: tuple(row[1:]) for row in room.sql("SELECT message, code, subject, detail FROM alerts")} == causes
