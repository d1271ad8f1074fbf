"""The two rewrites of a channel's permanent records: its new name, and a hash in place of a secret."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import psycopg

from newsposts_dagster.channels.base import Channel, Moved
from newsposts_dagster.channels.private_accounts import shown
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.store.alerts import rename_channel_in_alerts
from newsposts_dagster.store.pauses import NOT_PAUSED, copy_pause
from newsposts_dagster.store.reviews import outdate_open_cards

TRIES = 40

_PERMANENT = ("revisions", "decisions", "review_terms", "clips", "publish_log", "post_replies", "publish_attempts")

_RELABEL = (
    "UPDATE decisions SET channels = array_replace(channels, %(old)s, %(new)s) WHERE %(old)s = ANY(channels) AND {}",
    """UPDATE review_terms t SET lapse_on = array_replace(lapse_on, %(old)s, %(new)s) FROM reviews v
       WHERE v.revision_id = t.revision_id AND %(old)s = ANY(lapse_on) AND {}""",
    """UPDATE clips SET plan = plan || jsonb_build_object(
           'only', array_replace(ARRAY(SELECT jsonb_array_elements_text(plan -> 'only')), %(old)s, %(new)s),
           'captions', with_key_renamed(coalesce(plan -> 'captions', '{{}}'), %(old)s, %(new)s),
           'times', with_key_renamed(coalesce(plan -> 'times', '{{}}'), %(old)s, %(new)s))
       WHERE (plan -> 'only' ? %(old)s OR plan -> 'captions' ? %(old)s OR plan -> 'times' ? %(old)s) AND {}""",
    """UPDATE reservations SET channel = %(new)s, subject = CASE cause WHEN 'channel' THEN %(new)s ELSE subject END
       FROM revisions r WHERE r.id = revision_id AND channel = %(old)s AND {}""",
    """UPDATE item_channels SET channels = array_replace(channels, %(old)s, %(new)s)
       WHERE %(old)s = ANY(channels) AND {}""",
    "UPDATE publish_log SET channel = %(new)s WHERE channel = %(old)s AND {}",  # its replies follow
    """WITH relabelled AS (UPDATE revisions SET content = with_key_renamed(content, %(old)s, %(new)s)
                           WHERE content ? %(old)s AND {} RETURNING id)
       INSERT INTO channel_renames (old_name, new_name, revisions)
       VALUES (%(old)s, %(new)s, ARRAY(SELECT id FROM relabelled ORDER BY id))""",
)

# What the new name has of its own is newer, and stands. A rate limit on the old name still holds the account.
_MOVE_STATE = (
    """UPDATE channels c SET destination = was.destination, account = was.account FROM channels was
       WHERE c.name = %(new)s AND was.name = %(old)s AND c.destination IS NULL""",
    f"""UPDATE channels SET renamed_to = %(new)s, {NOT_PAUSED}, paused_with_all = false,
            held = CASE WHEN throttled THEN held END, hold_code = CASE WHEN throttled THEN hold_code END
        WHERE name = %(old)s OR renamed_to = %(old)s""",
    "UPDATE channels SET held_until = now() WHERE name = %(new)s AND held IS NOT NULL AND NOT throttled",
    """WITH was AS (DELETE FROM credentials WHERE channel = %(old)s RETURNING *)
       INSERT INTO credentials (channel, destination, sealed, stored_at)
       SELECT %(new)s, destination, sealed, stored_at FROM was ON CONFLICT DO NOTHING""",
    "UPDATE house_rules SET channel = %(new)s WHERE channel = %(old)s",
    "DELETE FROM plans WHERE channel IN (%(old)s, %(new)s)",
)


@contextmanager
def rewriting(db: Db) -> Iterator[None]:
    """A transaction that shuts out other writers, and disables the triggers that keep these records permanent."""
    with db.transaction():
        _lock_tables(db)
        for table in _PERMANENT:
            db.execute(f"ALTER TABLE {table} DISABLE TRIGGER USER")
        yield
        for table in _PERMANENT:
            db.execute(f"ALTER TABLE {table} ENABLE TRIGGER USER")


def _lock_tables(db: Db) -> None:
    """Each try gives way before Postgres would look for a deadlock, so no editor's action is ever the one to fail."""
    usual = db.one(str, "SHOW lock_timeout")
    tables = ", ".join(("items", "reviews", "post_requests", "channels", "alerts", *_PERMANENT))
    for _ in range(TRIES):
        with suppress(psycopg.errors.LockNotAvailable), db.transaction():
            db.execute(f"SET LOCAL lock_timeout = '50ms'; LOCK {tables} IN EXCLUSIVE MODE")
            db.execute("SELECT set_config('lock_timeout', %s, true)", [usual])
            return
        time.sleep(0.1)
    raise Outage("the database is too busy for its records of a channel to be changed; try again")


def rename(db: Db, old: str, new: str) -> int:
    """Inside `rewriting`. Returns how many stories keep the old name, since they have drafts or posts under both."""
    both = db.one(
        list[str],
        """SELECT ARRAY(SELECT item_hash FROM revisions WHERE content ?& ARRAY[%(old)s, %(new)s]
                        UNION SELECT item_hash FROM publish_log WHERE channel IN (%(old)s, %(new)s)
                              GROUP BY item_hash HAVING count(*) > 1)""",
        {"old": old, "new": new},
    )
    for statement in _RELABEL:
        db.execute(statement.format("item_hash <> ALL(%(both)s::text[])"), {"old": old, "new": new, "both": both})
    copy_pause(db, [old], [new])
    for statement in _MOVE_STATE:
        db.execute(statement, {"old": old, "new": new})
    rename_channel_in_alerts(db, old, new)
    outdate_open_cards(db, new)
    return len(both)


def record_move(db: Db, name: str, moved: Moved) -> None:
    """For a renamed channel whose account and addresses contain its name."""
    db.execute("UPDATE channels SET account = %s WHERE name = %s AND account IS NOT NULL", [moved.account, name])
    query = "UPDATE post_parts SET url = replace(url, %s, %s) WHERE channel = %s"
    db.execute(query, [moved.old_url, moved.new_url, name])


def conceal_stored(db: Db, channel: Channel, values: Iterable[str | None]) -> None:
    """For destinations and accounts that were stored before they were known to be secret."""
    for secret in [value for value in values if value and shown(channel, value) != value]:
        with suppress(Outage), rewriting(db):  # the next pass tries again
            db.execute("SELECT conceal(%s)", [secret])
            db.execute("UPDATE channels SET configured_for = concealed(%s) WHERE configured_for = %s", [secret] * 2)
            db.execute(
                """UPDATE revisions SET content = (
                       SELECT jsonb_object_agg(key, CASE value ->> 'destination' WHEN %(secret)s
                           THEN value || jsonb_build_object('destination', concealed(%(secret)s)) ELSE value END)
                       FROM jsonb_each(content))
                   WHERE jsonb_path_query_array(content, '$.*.destination') ? %(secret)s""",
                {"secret": secret},
            )
