"""Sends each review's card once, and keeps it up to date."""

import time
from dataclasses import replace
from datetime import timedelta
from typing import Any

from newsposts_dagster.core.alerts import raise_alert
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.slack import Slack, SlackError, escape
from newsposts_dagster.review.asking import start_clock
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.slack.blocks import card, notification
from newsposts_dagster.review.view import load_reviews

EVENT = "review_requested"
LANDING = timedelta(seconds=10)  # how long after its failure a request might still post the card
CLOCK_SKEW = timedelta(minutes=5)
PER_TICK = 5  # cards sent or updated by a caller that cannot wait


def marker_of(message: dict[str, Any]) -> str | None:
    """Only an app can attach metadata, so a person cannot pass a message off as a card."""
    metadata = message.get("metadata") or {}
    return (metadata.get("event_payload") or {}).get("request_id") if metadata.get("event_type") == EVENT else None


def send_cards(db: Db, settings: ReviewSettings, slack: Slack, *, patient: bool) -> int:
    """The caller holds the lock for this job. Cards that were in a channel that the config has left are sent anew."""
    waiting = db.execute(
        """SELECT * FROM reviews
           WHERE card = 'sending'
              OR closed_at IS NULL AND (card = 'unsent' OR card = 'sent' AND card_channel <> %s)
                 AND (%s OR asked_for(revision_id))
           ORDER BY revision_id LIMIT %s""",
        [slack.settings.channel, settings.review.is_open(settings.zone, now()), None if patient else PER_TICK],
    ).fetchall()
    sent = 0
    for row in waiting:
        if row.card == "sending" and row.card_channel == slack.settings.channel:
            wait = (row.card_tried_at + LANDING - now()).total_seconds()
            if _find(db, settings, slack, row):
                sent += 1
                continue
            if wait > 0:
                if not patient:
                    continue
                time.sleep(wait)
                if _find(db, settings, slack, row):
                    sent += 1
                    continue
        sent += _send(db, settings, slack, row.revision_id)
    return sent


def _send(db: Db, settings: ReviewSettings, slack: Slack, revision_id: int) -> bool:
    row = db.execute(
        """UPDATE reviews SET card = CASE WHEN closed_at IS NULL THEN 'sending' ELSE 'unsent' END::card_state,
                              card_channel = %s, card_tried_at = now()
           WHERE revision_id = %s RETURNING *""",
        [slack.settings.channel, revision_id],
    ).fetchall()[0]
    if row.card != "sending":
        return False
    [review] = load_reviews(db, [revision_id])
    review = replace(review, deadline=review.deadline or settings.deadline())
    metadata = {"event_type": EVENT, "event_payload": {"request_id": str(row.marker)}}
    try:
        reply = slack.post(row.card_channel, notification(review), blocks=card(db, review, settings), metadata=metadata)
    except SlackError as error:
        state = "refused" if error.about_one_message else "sending" if error.maybe_written else "unsent"
        db.execute(
            "UPDATE reviews SET card = %s, card_error = %s, card_tried_at = now() WHERE revision_id = %s",
            [state, str(error), revision_id],
        )
        if state == "refused":
            start_clock(db, settings, [revision_id])
            advice = f"decide it with newsposts review show {review.item_hash[:8]}"
            raise_alert(db, f"card {revision_id}", f'No card for "{review.title}" ({error}); {advice}', notice=True)
            return False
        if state == "sending" and _find(db, settings, slack, row):
            return True
        raise
    _mark_sent(db, settings, row, reply["ts"])
    return True


def _find(db: Db, settings: ReviewSettings, slack: Slack, row: Any) -> bool:
    oldest = f"{(row.card_tried_at - CLOCK_SKEW).timestamp():.6f}"
    for message in slack.history(row.card_channel, oldest):
        if marker_of(message) == str(row.marker):
            _mark_sent(db, settings, row, message["ts"])
            return True
    return False


def _mark_sent(db: Db, settings: ReviewSettings, row: Any, ts: str) -> None:
    with db.transaction():
        db.execute(
            "UPDATE reviews SET card = 'sent', card_ts = %s, card_error = NULL WHERE revision_id = %s",
            [ts, row.revision_id],
        )
        start_clock(db, settings, [row.revision_id])


def refresh_cards(db: Db, settings: ReviewSettings, slack: Slack) -> None:
    """Only the standing and the posts change: a card shows one revision for ever."""
    rows = db.execute("SELECT * FROM reviews WHERE card = 'sent' AND news > news_shown ORDER BY revision_id").fetchall()
    for row, review in zip(rows, load_reviews(db, [row.revision_id for row in rows]), strict=True):
        problem = None
        try:
            slack.call(
                "chat.update",
                channel=row.card_channel,
                ts=row.card_ts,
                text=escape(notification(review)),
                blocks=card(db, review, settings),
                parse="none",
            )
        except SlackError as error:
            if not error.about_one_message and row.card_channel == slack.settings.channel:
                raise
            problem = str(error)
        db.execute(
            "UPDATE reviews SET news_shown = %s, card_error = %s WHERE revision_id = %s",
            [row.news, problem, row.revision_id],
        )
