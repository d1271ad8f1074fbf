"""Notes are answers and reminders. Each is queued in the transaction that it reports on, and sent afterwards."""

import logging
from datetime import datetime, timedelta

from newsposts_dagster.clients.slack.api import Slack, SlackError
from newsposts_dagster.clients.slack.blocks import LONGEST_TEXT, Block, line, rich, words
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.secrets import redact
from newsposts_dagster.core.text import printable, shorten
from newsposts_dagster.messaging.routes import SlackRoute
from newsposts_dagster.messaging.sender import send_once
from newsposts_dagster.store.messages import MessageKind, add_note, delete_message, delete_spent_notes, pending_messages

log = logging.getLogger(__name__)

KEEP = timedelta(days=1)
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


def deliver_notes(db: Db, slack: Slack, *, may_block: bool) -> None:
    delete_spent_notes(db, slack.settings.channel)
    for note in pending_messages(db, MessageKind.NOTE, most=None if may_block else PER_TICK):
        try:
            send_once(db, note.key, SlackRoute(slack, note.recipient, note.content))
        except SlackError as error:
            if not error.about_one_message:
                raise
            log.warning("Slack refused the message “%s”: %s", note.content["text"], error)
            delete_message(db, note.key)
