"""Every write to `messages`, the table that sends each card, note, alert, email and digest once.

    unsent, refused     > sending    begin_attempt, committed before the request leaves
    sending             > sent       record_sent
    sending             > unsent, refused or uncertain    record_failure
    sending, uncertain  > sent (it was found), or sending (messaging/sender.py allows another try)

A `sending` row that outlives its worker is in doubt, like an `uncertain` one.
"""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import datetime
from enum import StrEnum, auto
from typing import Any, Literal, NamedTuple

from psycopg.abc import Params
from psycopg.types.json import Jsonb

from newsposts_dagster.core.database import Db

Content = dict[str, Any]
MessageState = Literal["unsent", "sending", "sent", "refused", "uncertain"]  # `refused` is about the recipient

INTERRUPTED = "its run stopped before the reply came"


class MessageKind(StrEnum):
    """Each comment names the subject, then the recipient."""

    CARD = auto()  # revision; Slack channel
    CARD_PART = auto()  # the card's ts and the part's number; Slack channel
    NOTE = auto()  # a random id; Slack channel
    ALERT = auto()  # alert id; none, since the config decides when it is sent
    ALERT_CLEARED = auto()  # the same
    REVIEW_EMAIL = auto()  # revision; editor
    DIGEST_EMAIL = auto()  # day; address
    DIGEST_SLACK = auto()  # day; Slack channel


class MessageKey(NamedTuple):
    kind: str
    subject: str
    recipient: str = ""


@dataclass(frozen=True)
class MessageRow:
    id: int
    kind: str
    subject: str
    recipient: str
    state: MessageState
    content: Content
    tries: int
    doubts: int
    tried_at: datetime
    expires_at: datetime | None
    repeat_scope: str | None
    remote_id: str | None
    error: str | None

    @property
    def key(self) -> MessageKey:
        return MessageKey(self.kind, self.subject, self.recipient)

    @property
    def in_doubt(self) -> bool:
        return self.state in ("sending", "uncertain")


_COLUMNS = ", ".join(field.name for field in fields(MessageRow))
_KEY = "(kind, subject, recipient) = (%s, %s, %s)"
_PENDING = "state IN ('unsent', 'sending', 'uncertain')"  # as the partial index has it


def select_messages(db: Db, where: str, params: Params | None = None) -> list[MessageRow]:
    return db.all(MessageRow, f"SELECT {_COLUMNS} FROM messages WHERE {where}", params)


def load_message(db: Db, key: MessageKey) -> MessageRow | None:
    return next(iter(select_messages(db, _KEY, key)), None)


def pending_messages(db: Db, *kinds: MessageKind, most: int | None = None) -> list[MessageRow]:
    return select_messages(db, f"kind = ANY(%s::text[]) AND {_PENDING} ORDER BY id LIMIT %s", [list(kinds), most])


def ensure_message(db: Db, key: MessageKey) -> MessageRow:
    """Its row, which is added as `unsent` if there is none."""
    db.execute("INSERT INTO messages (kind, subject, recipient) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING", key)
    return select_messages(db, _KEY, key)[0]


def add_note(db: Db, channel: str, content: Content, expires_at: datetime) -> None:
    db.execute(
        "INSERT INTO messages (kind, subject, recipient, content, expires_at) VALUES ('note', %s, %s, %s, %s)",
        [uuid.uuid4().hex, channel, Jsonb(content), expires_at],
    )


def begin_attempt(
    db: Db, message: MessageRow, content: Content, repeat_scope: str | None, expires_at: datetime | None
) -> MessageRow | None:
    """None if another worker has taken it since it was read. A job's lock is not enough: it ends with a connection."""
    return db.first(
        MessageRow,
        f"""UPDATE messages
            SET state = 'sending', tries = tries + 1, doubts = doubts + 1, tried_at = now(), error = %s, content = %s,
                repeat_scope = %s, expires_at = %s
            WHERE id = %s AND tries = %s AND state <> 'sent' RETURNING {_COLUMNS}""",
        [INTERRUPTED, Jsonb(content), repeat_scope, expires_at, message.id, message.tries],
    )


def record_sent(db: Db, message: MessageRow, remote_id: str | None, *, keep_content: bool) -> None:
    db.execute(
        """UPDATE messages SET state = 'sent', sent_at = now(), remote_id = %s, error = NULL,
                               content = CASE WHEN %s THEN content ELSE '{}' END WHERE id = %s""",
        [remote_id, keep_content, message.id],
    )


def record_failure(db: Db, message: MessageRow, state: MessageState, error: str) -> None:
    """An email's encrypted copy is kept only while it may have to be repeated."""
    db.execute(
        """UPDATE messages SET state = %(state)s, error = %(error)s, tried_at = now(), doubts = doubts - %(sure)s::int,
                               content = CASE WHEN %(sure)s THEN content - 'sealed' ELSE content END
           WHERE id = %(id)s AND state = 'sending' AND tries = %(tries)s""",
        {"state": state, "error": error, "sure": state != "uncertain", "id": message.id, "tries": message.tries},
    )


def give_up(db: Db, message: MessageRow) -> None:
    """It stays uncertain for good, and nothing is kept with which to repeat it."""
    query = "UPDATE messages SET state = 'uncertain', repeat_scope = NULL, content = '{}' WHERE id = %s"
    db.execute(query, [message.id])


def mark_possibly_sent(
    db: Db, keys: Iterable[MessageKey], content: Content, why: str, since: datetime, until: datetime
) -> None:
    """Another copy of this database may have sent them in that period. A try made here after it still stands."""
    db.cursor().executemany(
        """INSERT INTO messages AS m (kind, subject, recipient, state, tries, content, error, tried_at)
           VALUES (%s, %s, %s, 'uncertain', 1, %s, %s, %s)
           ON CONFLICT (kind, subject, recipient) DO UPDATE
           SET state = excluded.state, tries = m.tries + 1, content = excluded.content, error = excluded.error,
               repeat_scope = NULL
           WHERE m.state IN ('unsent', 'refused') AND m.tried_at < %s""",
        [(*key, Jsonb(content), why, since, until) for key in keys],
    )


def delete_message(db: Db, key: MessageKey) -> None:
    db.execute(f"DELETE FROM messages WHERE {_KEY}", key)


def delete_spent_notes(db: Db, channel: str) -> None:
    """Those that are sent, out of date, or for a channel that the config has left."""
    query = "DELETE FROM messages WHERE kind = 'note' AND (state = 'sent' OR expires_at < now() OR recipient <> %s)"
    db.execute(query, [channel])


def drop_old_alert_messages(db: Db, notices_before: datetime) -> None:
    """Where there is no Slack. Otherwise, setting it up would bring every notice that there has ever been."""
    db.execute(
        f"""DELETE FROM messages m USING alerts a
            WHERE kind IN ('alert', 'alert_cleared') AND {_PENDING} AND a.id = m.alert_id
              AND (a.cleared_at IS NOT NULL OR a.notice AND a.raised_at < %s)""",
        [notices_before],
    )


def prune_messages(db: Db, before: datetime) -> dict[str, int]:
    """Returns how many of each thing were removed. An alert's messages go with it."""
    copies = """UPDATE messages SET content = '{}'
                WHERE kind IN ('digest_email', 'digest_slack') AND state = 'sent'
                  AND tried_at < %s AND content <> '{}'"""
    return {
        "copies of sent digests": db.execute(copies, [before]).rowcount,
        "cleared alerts": db.execute("DELETE FROM alerts WHERE cleared_at < %s", [before]).rowcount,
    }
