"""Queues answers and reminders with the change that they report, and delivers them."""

import logging
import re
from datetime import datetime, timedelta

from psycopg.types.json import Jsonb

from newsposts_dagster.clients.slack.api import Slack, SlackError
from newsposts_dagster.clients.slack.blocks import LONGEST_TEXT, Block, line, rich, words
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.secrets import redact
from newsposts_dagster.core.text import printable, shorten
from newsposts_dagster.review.slack.once import post_once

log = logging.getLogger(__name__)

KEEP = timedelta(days=1)
PER_TICK = 5
_TERMINAL = (
    (r"(?:run )?newsposts (?:review )?(reopen \w+|resume)", r"write “\1” in the channel"),
    (r"read the newer one with newsposts review show \w+", "use its newest card"),
    (r" by the next run, or at once under up", " shortly"),
    (r"choose a time \(--at now\)", "use Post now or Schedule"),
)


def in_slack_words(text: object) -> str:
    """Advice that names a command, for someone without a terminal."""
    said = printable(redact(str(text)))
    for command, instead in _TERMINAL:
        said = re.sub(command, instead, said)
    return shorten(said, LONGEST_TEXT)


def queue_note(
    db: Db,
    channel: str,
    thread_ts: str | None,
    text: object,
    blocks: list[Block] | None = None,
    expires_at: datetime | None = None,
) -> None:
    said = in_slack_words(text)
    db.execute(
        "INSERT INTO slack_notes (channel, thread_ts, text, blocks, expires_at) VALUES (%s, %s, %s, %s, %s)",
        [
            channel,
            thread_ts,
            shorten(said, 600),
            Jsonb(blocks or [rich(line(words(said)))]),
            expires_at or now() + KEEP,
        ],
    )


def deliver_notes(db: Db, slack: Slack, *, patient: bool) -> None:
    db.execute("DELETE FROM slack_notes WHERE expires_at < now() OR channel <> %s", [slack.settings.channel])
    for note in db.execute(
        "SELECT * FROM slack_notes ORDER BY id LIMIT %s", [None if patient else PER_TICK]
    ).fetchall():
        name = f"note {note.id}"
        try:
            if not post_once(db, slack, name, note.channel, note.text, thread_ts=note.thread_ts, blocks=note.blocks):
                continue
        except SlackError as error:
            if not error.about_one_message:
                raise
            log.warning("Slack refused the message “%s”: %s", note.text, error)
        db.execute("DELETE FROM slack_notes WHERE id = %s", [note.id])
        db.execute("DELETE FROM slack_sends WHERE name = %s", [name])
