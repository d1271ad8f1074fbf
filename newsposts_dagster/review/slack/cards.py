"""Sends each review's card and thread once, and keeps the card up to date."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from newsposts_dagster.clients.slack.api import Slack, SlackError, escape, time_of, ts_of
from newsposts_dagster.core.clock import CLOCK_SKEW, now
from newsposts_dagster.core.database import Db
from newsposts_dagster.doors.slack.reactions import reactions_on, refuse_early_ticks
from newsposts_dagster.review.asking import start_clock
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.slack import once
from newsposts_dagster.review.slack.blocks import Card, lay_out
from newsposts_dagster.review.slack.card_pages import pages
from newsposts_dagster.review.slack.card_times import notice_moved_times, record_times
from newsposts_dagster.review.slack.images import upload_images
from newsposts_dagster.review.view import Review, load_reviews
from newsposts_dagster.store.alerts import raise_alert

PER_TICK = 5  # cards sent by a caller that cannot wait
UPDATES_PER_PASS = 50  # all that Slack allows in a minute
SCAN_WAITS = (0.5, 1, 2, 4)  # seconds, for a file that has just been uploaded


def send_cards(db: Db, settings: ReviewSettings, slack: Slack, *, patient: bool) -> int:
    """The caller holds the lock for this job. Cards that were in a channel that the config has left are sent anew."""
    waiting = db.execute(
        """SELECT * FROM reviews
           WHERE card = 'sending'
              OR card_wanted AND card = 'unsent'
              OR closed_at IS NULL AND (card = 'unsent' OR card = 'sent' AND card_channel <> %s)
                 AND (%s OR asked_for(revision_id))
           ORDER BY revision_id LIMIT %s""",
        [slack.settings.channel, settings.review.is_open(settings.zone, now()), None if patient else PER_TICK],
    ).fetchall()
    return sum(_Sender(db, settings, slack, patient).deliver(row) for row in waiting)


def _write(
    db: Db, settings: ReviewSettings, slack: Slack, review: Review, row: Any, write: Callable[[Card], dict[str, Any]]
) -> dict[str, Any]:
    """Slack fails a whole message for an image that it cannot show, or has not yet scanned."""
    uploaded = upload_images(db, slack, review, row)
    card = lay_out(db, settings, review, row, row.card_files | uploaded if row.card_image else None)
    waits = list(SCAN_WAITS if uploaded else ())
    while True:
        try:
            answer = write(card)
        except SlackError as error:
            if not (card.has_image and error.about_one_message):
                if card.has_hotlink and error.maybe_written:  # fetching it may be what Slack gave up on
                    _give_up_image(db, row)
                raise
            if waits and error.code == "invalid_blocks":
                time.sleep(waits.pop(0))
            else:
                _give_up_image(db, row)
                card = lay_out(db, settings, review, row, None)
        else:
            record_times(db, review, card.timing)
            return answer


def _give_up_image(db: Db, row: Any) -> None:
    db.execute("UPDATE reviews SET card_image = false WHERE revision_id = %s", [row.revision_id])


def _record_change(db: Db, review: Review, after: str, *, ticked: bool = False) -> None:
    """The card shows this change at its source, or none, to whoever replies after the message `after`."""
    db.execute(
        "UPDATE reviews SET card_source = %s, card_source_at = %s, ticked_before = %s WHERE revision_id = %s",
        [_version(review), time_of(after), ticked, review.revision_id],
    )


def _record_update(db: Db, settings: ReviewSettings, slack: Slack, review: Review, row: Any) -> None:
    """A reply or a ✅ that is there already was not about the change that the card has just been given."""
    replies, ticked = [], False
    if review.source_change:
        replies = slack.replies(row.card_channel, row.card_ts)
        ticks = {("approved", editor.slack) for editor in settings.editors}
        ticked = review.closed_as is None and bool(ticks & reactions_on(slack, row.card_ts))
    _record_change(db, review, max([row.card_ts, *(reply["ts"] for reply in replies)], key=Decimal), ticked=ticked)


def _version(review: Review) -> int | None:
    return review.source_change.version if review.source_change else None


@dataclass(frozen=True)
class _Sender:
    db: Db
    settings: ReviewSettings
    slack: Slack
    patient: bool

    def deliver(self, row: Any) -> bool:
        [review] = load_reviews(self.db, [row.revision_id])
        ts = None
        if row.card == "sending" and row.card_channel == self.slack.settings.channel:
            wait = (row.card_tried_at + once.LANDING - now()).total_seconds()
            if not (ts := row.card_ts or self._find(row)) and wait > 0:
                if not self.patient:
                    return False
                time.sleep(wait)
                ts = self._find(row)
        ts = ts or self._post(review)
        return ts is not None and self._finish(review, ts, late=row.card == "sending")

    def _post(self, review: Review) -> str | None:
        db, slack = self.db, self.slack
        [row] = db.execute(
            """UPDATE reviews
               SET card = CASE WHEN closed_at IS NULL OR card_wanted THEN 'sending' ELSE 'unsent' END::card_state,
                   card_channel = %s, card_ts = NULL, card_tried_at = now()
               WHERE revision_id = %s RETURNING *""",
            [slack.settings.channel, review.revision_id],
        ).fetchall()
        if row.card != "sending":
            return None

        def post(card: Card) -> dict[str, Any]:
            metadata = once.marked(once.CARD, row.marker)
            return slack.post(row.card_channel, card.text, blocks=card.blocks, metadata=metadata)

        asked = replace(review, deadline=review.deadline or self.settings.deadline())
        try:
            ts = str(_write(db, self.settings, slack, asked, row, post)["ts"])
        except SlackError as error:
            if error.about_one_message:
                start_clock(db, self.settings, [review.revision_id])
                self._give_up(review, "No card", error)
                return None
            self._record(review, "sending" if error.maybe_written else "unsent", error)
            if error.maybe_written and (found := self._find(row)):
                return found
            raise
        _record_change(db, review, ts)
        return ts

    def _find(self, row: Any) -> str | None:
        history = self.slack.history(row.card_channel, ts_of(row.card_tried_at - CLOCK_SKEW))
        return next((message["ts"] for message in history if once.marker_of(message) == str(row.marker)), None)

    def _finish(self, review: Review, ts: str, *, late: bool) -> bool:
        """The card counts as sent, and its clock starts, only when its whole thread is there."""
        db, channel = self.db, self.slack.settings.channel
        db.execute("UPDATE reviews SET card_ts = %s WHERE revision_id = %s", [ts, review.revision_id])
        _, *thread = pages(review, review.timing(db, self.settings))
        try:
            for number, blocks in enumerate(thread, 1):
                name, text = f"card {channel} {ts} {number}", f"Continued, {number} of {len(thread)}"
                how: dict[str, Any] = {"thread_ts": ts, "blocks": blocks, "vital": True, "patient": self.patient}
                if not once.post_once(db, self.slack, name, channel, text, **how):
                    return False
            early = reactions_on(self.slack, ts) if thread else set()
        except SlackError as error:
            if not error.about_one_message:
                self._record(review, "sending", error)
                raise
            self._give_up(review, "Only part of the card", error)
            return False
        with db.transaction():
            refuse_early_ticks(db, self.settings, review, channel, ts, early)
            db.execute(  # a late card shows too early a deadline, which is news
                "UPDATE reviews SET card = 'sent', card_error = NULL, news = news + %s WHERE revision_id = %s",
                [int(late), review.revision_id],
            )
            start_clock(db, self.settings, [review.revision_id])
        return True

    def _record(self, review: Review, state: str, error: SlackError) -> None:
        self.db.execute(
            "UPDATE reviews SET card = %s, card_error = %s, card_tried_at = now() WHERE revision_id = %s",
            [state, str(error), review.revision_id],
        )

    def _give_up(self, review: Review, what: str, error: SlackError) -> None:
        self._record(review, "refused", error)
        advice = f"decide it at the desk, or with newsposts review show {review.item_hash[:8]}"
        message = f'{what} for "{review.title}" ({error}); {advice}'
        raise_alert(self.db, f"card {review.revision_id}", message, notice=True)


def refresh_cards(db: Db, settings: ReviewSettings, slack: Slack) -> None:
    """A card shows one revision for ever: only the news around it changes. The newest cards go first."""
    notice_moved_times(db, settings)
    query = "SELECT * FROM reviews WHERE card = 'sent' AND news > news_shown ORDER BY revision_id DESC LIMIT %s"
    rows = db.execute(query, [UPDATES_PER_PASS]).fetchall()
    for row, review in zip(rows, reversed(load_reviews(db, [row.revision_id for row in rows])), strict=True):

        def update(card: Card, row: Any = row) -> dict[str, Any]:
            where = {"channel": row.card_channel, "ts": row.card_ts}
            return slack.call("chat.update", **where, text=escape(card.text), blocks=card.blocks, parse="none")

        problem = None
        try:
            _write(db, settings, slack, review, row, update)
            if _version(review) != row.card_source:
                _record_update(db, settings, slack, review, row)
        except SlackError as error:
            if error.code == "ratelimited":  # the rest keep their news for the next pass
                return
            if not error.about_one_message and row.card_channel == slack.settings.channel:
                raise
            problem = str(error)
        db.execute(
            "UPDATE reviews SET news_shown = %s, card_error = %s WHERE revision_id = %s",
            [row.news, problem, row.revision_id],
        )
