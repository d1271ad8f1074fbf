"""Posts a message once. Slack has no idempotency key, so after a lost reply the message is looked for."""

import time
from datetime import timedelta
from typing import Any

from newsposts_dagster.clients.slack.api import Slack, SlackError, ts_of
from newsposts_dagster.core.clock import CLOCK_SKEW, now
from newsposts_dagster.core.database import Db

CARD, NOTE = "review_requested", "newsposts_note"
LANDING = timedelta(seconds=10)  # how long after its failure a request might still post the message
MOST_BLIND_TRIES = 2  # where the app may write but not read


def marked(event: str, marker: object) -> dict[str, Any]:
    return {"event_type": event, "event_payload": {"request_id": str(marker)}}


def marker_of(message: dict[str, Any], event: str = CARD) -> str | None:
    """Only an app can attach metadata, so a person cannot pass a message off as a card."""
    metadata = message.get("metadata") or {}
    return (metadata.get("event_payload") or {}).get("request_id") if metadata.get("event_type") == event else None


def _landed(slack: Slack, row: Any, channel: str, thread_ts: str | None, vital: bool) -> bool:
    try:
        oldest = ts_of(row.tried_at - CLOCK_SKEW)
        messages = slack.replies(channel, thread_ts) if thread_ts else slack.history(channel, oldest)
        return any(marker_of(message, NOTE) == str(row.marker) for message in messages)
    except SlackError as error:
        if vital or error.maybe_written or error.code not in ("missing_scope", "thread_not_found"):
            raise
        return bool(row.doubts >= MOST_BLIND_TRIES)


def post_once(
    db: Db,
    slack: Slack,
    name: str,
    channel: str,
    text: str,
    *,
    thread_ts: str | None = None,
    blocks: list[dict[str, Any]] | None = None,
    vital: bool = False,
    patient: bool = False,
) -> bool:
    """False while an earlier request might still land. Only a `vital` message is never taken as sent unseen."""
    db.execute("INSERT INTO slack_sends (name) VALUES (%s) ON CONFLICT DO NOTHING", [name])
    [row] = db.execute("SELECT * FROM slack_sends WHERE name = %s", [name]).fetchall()
    sent = row.sent
    if row.doubts and not sent:
        wait = (row.tried_at + LANDING - now()).total_seconds()
        sent = _landed(slack, row, channel, thread_ts, vital)
        if not sent and wait > 0:
            if not patient:
                return False
            time.sleep(wait)
            sent = _landed(slack, row, channel, thread_ts, vital)
    if not sent:
        count = "UPDATE slack_sends SET doubts = doubts + %s, tried_at = now() WHERE name = %s"
        db.execute(count, [1, name])
        try:
            metadata = marked(NOTE, row.marker)
            slack.post(channel, text, thread_ts=thread_ts, blocks=blocks, metadata=metadata, mrkdwn=False)
        except SlackError as error:
            db.execute(count, [0 if error.maybe_written else -1, name])
            raise
    db.execute("UPDATE slack_sends SET sent = true WHERE name = %s", [name])
    return True
