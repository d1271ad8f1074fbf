"""Notes are answers and reminders. Each is queued in the transaction that it reports on, and sent afterwards."""

import logging
from datetime import datetime, timedelta

from newsposts_dagster.clients.slack.api import Slack, SlackError, escape
from newsposts_dagster.clients.slack.blocks import LONGEST_TEXT, Block, line, rich, words
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.secrets import redact
from newsposts_dagster.core.text import printable, shorten
from newsposts_dagster.messaging.routes import SlackRoute
from newsposts_dagster.messaging.sender import send_once
from newsposts_dagster.store.messages import (
    MessageKind,
    MessageRow,
    add_note,
    delete_message,
    delete_spent_notes,
    pending_messages,
)

log = logging.getLogger(__name__)

KEEP = timedelta(days=1)
KEEP_PRIVATE = timedelta(hours=1)
PER_TICK = 5


def literal(text: object) -> str:
    """Without secrets or control characters, and short enough for one block."""
    return shorten(printable(redact(str(text))), LONGEST_TEXT)


def queue_note(
    db: Db,
    channel: str,
    thread_ts: str | None,
    text: object,
    blocks: list[Block] | None = None,
    expires_at: datetime | None = None,
) -> None:
    said = literal(text)
    content = {"text": shorten(said, 600), "blocks": blocks or [rich(line(words(said)))], "thread_ts": thread_ts}
    add_note(db, channel, content, expires_at or now() + KEEP)


def queue_private_note(db: Db, channel: str, member: str, text: str) -> None:
    """Only this member sees it. Slack does not keep it, so it cannot be looked for, and may arrive twice."""
    add_note(db, channel, {"text": literal(text), "user": member}, now() + KEEP_PRIVATE)


def _deliver_privately(db: Db, slack: Slack, note: MessageRow) -> None:
    text, member = escape(note.content["text"]), note.content["user"]
    try:
        slack.call("chat.postEphemeral", channel=note.recipient, user=member, text=text, parse="none")
    except SlackError as error:
        if error.maybe_written or error.code == "ratelimited":
            raise
        log.warning("Slack refused a private message to %s: %s", member, error)  # they may have left the channel
    delete_message(db, note.key)


def deliver_notes(db: Db, slack: Slack, *, may_block: bool) -> None:
    delete_spent_notes(db, slack.settings.channel)
    for note in pending_messages(db, MessageKind.NOTE, most=None if may_block else PER_TICK):
        if "user" in note.content:
            _deliver_privately(db, slack, note)
            continue
        try:
            send_once(db, note.key, SlackRoute(slack, note.recipient, note.content))
        except SlackError as error:
            if not error.about_one_message:
                raise
            log.warning("Slack refused the message “%s”: %s", note.content["text"], error)
            delete_message(db, note.key)
