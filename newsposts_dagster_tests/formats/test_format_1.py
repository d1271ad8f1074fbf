"""Data written by the first release opens whole, and its waiting work finishes once."""

import hashlib
import json
import shutil
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from newsposts_dagster.runtime.home import open_home
from newsposts_dagster_tests.newsroom import EDITOR_ID, REPOSITORY, Newsroom, newsposts

# Where a migration has moved something: the query that gives the table's rows as format 1 had them.
AS_RELEASED = {
    "alerts": """
        SELECT a.*, concat_ws(' ', replace(code, 'posts_expired', 'expired'), a.subject, nullif(detail, '')) AS cause,
               (SELECT sent_at FROM messages WHERE alert_id = a.id AND kind = 'alert'),
               (SELECT sent_at AS clear_sent_at FROM messages WHERE alert_id = a.id AND kind = 'alert_cleared')
        FROM alerts a""",
    "reviews": "SELECT *, card_version AS news, card_version_shown AS news_shown FROM reviews",
    "slack_notes": "SELECT FROM messages WHERE kind = 'note'",
    "slack_sends": """
        SELECT kind || ' ' || subject AS name, content #>> '{metadata,event_payload,request_id}' AS marker,
               doubts, tried_at, state = 'sent' AS sent
        FROM messages""",
}

# What a restore changes on purpose.
RESET_BY_RESTORE = {
    "alerts": {"sent_at", "clear_sent_at"},
    "install": {"paused", "restored_at"},
    "items": {"status", "reason"},
    "publish_log": {
        "state",
        "doubted",
        "error",
        "retry_at",
        "first_sent_at",
        "sent_at",
        "changed_at",
        "attempt_deadline",
    },
    "reviews": {"closed_at", "closed_as", "news"},
    "slack_channels": {"read_to"},
    "sources": {"caught_up_at"},
}


@contextmanager
def opened(old):
    with open_home(old.home) as home, home.store.connect() as db:
        room = Newsroom.__new__(Newsroom)
        room.path, room.site, room.config, room.store, room.db = old.home, old.site, home.config, home.store, db
        yield room


def lost_rows(room, old, reset=None):
    """The released rows that are not in the database, with every value as it was."""
    lost = []
    for table, rows in old.rows.items():
        columns = sorted({column for row in rows for column in row} - (reset or {}).get(table, set()))
        present = room.sql(f"SELECT to_jsonb(t) FROM ({AS_RELEASED.get(table, f'TABLE {table}')}) t")
        then, now = (
            Counter(json.dumps({column: row[column] for column in columns}, sort_keys=True) for row in each)
            for each in (rows, (row for (row,) in present))
        )
        lost += [(table, row) for row in then - now]
    return lost


def states(room):
    rows = room.sql("SELECT title, channel, state FROM posts JOIN items USING (item_hash)")
    return {(title, channel): state for title, channel, state in rows}


def headlines(fake):
    return sorted(text.removeprefix("Just in: ").partition("http")[0].strip() for text in fake.texts)


def work_through(room):
    for _ in range(3):
        room.poll()
        room.settle()


def test_the_home_opens_whole_and_its_waiting_work_finishes_once(format_1):
    old, cards = format_1, len(format_1.slack.cards)
    with opened(old) as room:
        assert lost_rows(room, old) == []

        old.slack.react(old.slack.card("The market moves"), EDITOR_ID)
        work_through(room)
        assert headlines(old.mastodon) == [
            "Approved and not yet sent",
            "Bridge closes on Tuesday",
            "Live, but its reply was lost",
            "Live, but its worker died",
            "School opens in June",
            "The market moves to the square",
            "Zoë’s bakery wins a prize",
        ]
        assert {key: state for key, state in states(room).items() if state != "published"} == {
            ("Cancelled before it left", "toots"): "dropped",
            ("Embargoed for decades", "toots"): "scheduled",
            ("Ferry is cancelled", "toots"): "retracted",
            ("Lost on the way to the platform", "toots"): "needs_person",
            ("Market moves to the square", "x"): "scheduled",
            ("Mayor resigns", "toots"): "retracted",
            ("Overtaken by events", "toots"): "expired",
            ("Refused by the platform", "toots"): "failed",
            ("Waits behind a pause", "x"): "scheduled",
        }
        assert len(room.statuses) == len(old.rows["items"])
        assert sorted(old.slack.shown(card).count("yet drafted") > 0 for card in old.slack.cards[cards:]) == [0, 1]

        newsposts("--home", old.home, "resume", "x")
        work_through(room)
        assert len(old.x.texts) == 3  # by the stored token

        newsposts("--home", old.home, "digest", "--day", old.rows["digest_deliveries"][0]["day"], "--send")
        assert old.resend.inbox == []


def test_an_upgrade_takes_no_known_entry_for_a_new_or_changed_one(format_1):
    known = "SELECT item_hash, title, summary, revision_id FROM items WHERE revision_id IS NOT NULL ORDER BY 1"
    counts = "SELECT (SELECT count(*) FROM items) AS items, (SELECT count(*) FROM source_versions) AS versions"
    with opened(format_1) as room:
        before = room.sql(known), room.sql(counts)
        for stories in format_1.site.feeds.values():
            stories.reverse()  # another document, so that every entry is read again
        room.ingest()
        room.draft()
        assert set(before[0]) <= set(room.sql(known))
        assert room.sql(counts) == before[1]
        assert room.sql("SELECT count(*) FROM entry_texts")[0][0] == 0
        assert format_1.site.calls("GET", "/news.xml")


def test_the_backup_restores_whole_and_nothing_is_posted_twice(format_1):
    old = format_1
    shutil.rmtree(old.home / "data/postgres")
    newsposts("--home", old.home, "restore", old.backup)
    with opened(old) as room:
        assert lost_rows(room, old, RESET_BY_RESTORE) == []

        newsposts("--home", old.home, "resume")
        work_through(room)
        assert headlines(old.mastodon) == [
            "Bridge closes on Tuesday",
            "Live, but its reply was lost",
            "Live, but its worker died",
            "School opens in June",
            "Zoë’s bakery wins a prize",
        ]
        found = states(room)
        assert found["Live, but its reply was lost", "toots"] == found["Live, but its worker died", "toots"]
        assert found["Live, but its worker died", "toots"] == "published"
        assert found["Approved and not yet sent", "toots"] == "needs_person"

        item = room.item("Approved and not yet sent").item_hash
        newsposts("--home", old.home, "resolve", item, "toots", "--resend", "--as", "desk")
        room.let_requests_land()
        work_through(room)
        assert headlines(old.mastodon).count("Approved and not yet sent") == 1
        assert (len(old.mastodon.texts), len(old.x.texts)) == (6, 1)


def test_a_released_migration_never_changes():
    """A database that has applied one would never see the change. Add a new file."""
    released = Path(__file__).with_name("released_migrations.sha256").read_text().splitlines()
    for digest, name in map(str.split, released):
        assert hashlib.sha256((REPOSITORY / "sql" / name).read_bytes()).hexdigest() == digest, name
