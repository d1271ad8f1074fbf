"""Sends each review's Slack card and its thread, and keeps the card up to date."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import TypeVar

from newsposts_dagster.clients.slack.api import CARD_EVENT, Slack, SlackError, escape, marked, time_of
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.messaging.routes import SlackRoute
from newsposts_dagster.messaging.sender import send_once
from newsposts_dagster.review.deadlines import start_clock
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.slack.card_layout import Card, lay_out
from newsposts_dagster.review.slack.card_pages import pages
from newsposts_dagster.review.slack.card_times import outdate_moved_times, record_times
from newsposts_dagster.review.slack.images import upload_images
from newsposts_dagster.review.slack.reactions import editors_who_ticked, refuse_early_tick
from newsposts_dagster.review.view import Review, load_reviews
from newsposts_dagster.store import reviews
from newsposts_dagster.store.alerts import NoticeCode, raise_alert
from newsposts_dagster.store.messages import Content, MessageKey, MessageKind, delete_message, load_message
from newsposts_dagster.store.reviews import ReviewRow, select_reviews

_Answer = TypeVar("_Answer")

PER_TICK = 5  # cards sent by a caller that may not block
UPDATES_PER_PASS = 50  # all that Slack allows in a minute
SCAN_WAITS = (0.5, 1, 2, 4)  # seconds, while Slack scans a file that has just been uploaded


def send_cards(db: Db, settings: ReviewSettings, slack: Slack, *, may_block: bool) -> int:
    """The caller holds the lock for this job. An open card in a channel that the config has left is sent anew."""
    waiting = select_reviews(
        db,
        """card = 'sending'
           OR card_wanted AND card = 'unsent'
           OR closed_at IS NULL AND (card = 'unsent' OR card = 'sent' AND card_channel <> %s)
              AND (%s OR asked_for(revision_id))
           ORDER BY revision_id LIMIT %s""",
        [slack.settings.channel, settings.review.is_open(settings.zone, now()), None if may_block else PER_TICK],
    )
    return sum(
        _CardWriter(db, settings, slack, row, *load_reviews(db, [row.revision_id])).send(may_block) for row in waiting
    )


def refresh_cards(db: Db, settings: ReviewSettings, slack: Slack) -> None:
    """Update the outdated cards, newest first. A card's draft never changes: only the status around it does."""
    outdate_moved_times(db, settings)
    outdated = "card = 'sent' AND card_version > card_version_shown ORDER BY revision_id DESC LIMIT %s"
    rows = select_reviews(db, outdated, [UPDATES_PER_PASS])
    for row, review in zip(rows, reversed(load_reviews(db, [row.revision_id for row in rows])), strict=True):
        problem = None
        try:
            _CardWriter(db, settings, slack, row, review).update()
        except SlackError as error:
            if error.code == "ratelimited":  # the rest stay outdated until the next pass
                return
            if not error.about_one_message and row.card_channel == slack.settings.channel:
                raise
            problem = str(error)
        reviews.record_card_updated(db, row.revision_id, row.card_version, problem)


@dataclass(frozen=True)
class _CardWriter:
    db: Db
    settings: ReviewSettings
    slack: Slack
    row: ReviewRow
    review: Review

    def send(self, may_block: bool) -> bool:
        """Whether the card and its whole thread are now in Slack."""
        db, row, channel = self.db, self.row, self.slack.settings.channel
        key, resumed = MessageKey(MessageKind.CARD, str(row.revision_id), channel), row.card == "sending"
        if not (resumed and row.card_channel == channel):
            delete_message(db, key)  # the config may have returned to a channel that once had this card
        route = SlackRoute(self.slack, channel, {"metadata": marked(CARD_EVENT, row.marker)}, self._post)
        try:
            wanted = partial(reviews.begin_card, db, row.revision_id, channel)
            sent = send_once(db, key, route, may_block=may_block, is_wanted=wanted)
        except SlackError as error:
            if error.about_one_message:
                start_clock(db, self.settings, [row.revision_id])
                return self._give_up("No card", error)
            in_doubt = (message := load_message(db, key)) and message.in_doubt
            reviews.record_card_failure(db, row.revision_id, "sending" if in_doubt else "unsent", str(error))
            raise
        return bool(sent and sent.remote_id and self._send_thread(sent.remote_id, may_block, late=resumed))

    def _post(self, content: Content) -> str:
        def post(card: Card) -> str:
            return str(self.slack.post(self.slack.settings.channel, card.text, blocks=card.blocks, **content)["ts"])

        ts = self._write(
            replace(self.review, deadline=self.review.deadline or self.settings.deadline()), post, is_new=True
        )
        self._record_source(ts)
        return ts

    def _send_thread(self, ts: str, may_block: bool, *, late: bool) -> bool:
        """The card counts as sent, and the review's clock starts, only when the whole thread is there."""
        db, review, channel = self.db, self.review, self.slack.settings.channel
        reviews.record_card_posted(db, review.revision_id, ts)
        _, *thread = pages(review, review.timing(db, self.settings))
        try:
            for number, blocks in enumerate(thread, 1):
                key = MessageKey(MessageKind.CARD_PART, f"{ts} {number}", channel)
                content = {"text": f"Continued, {number} of {len(thread)}", "blocks": blocks, "thread_ts": ts}
                if not send_once(db, key, SlackRoute(self.slack, channel, content), may_block=may_block):
                    return False
            too_early = editors_who_ticked(self.slack, self.settings, ts) if thread else []
        except SlackError as error:
            if error.about_one_message:
                return self._give_up("Only part of the card", error)
            reviews.record_card_failure(db, review.revision_id, "sending", str(error))
            raise
        with db.transaction():
            for member in too_early:
                refuse_early_tick(db, review, channel, ts, member)
            reviews.finish_card(db, review.revision_id, outdated=late)  # a late card shows too early a deadline
            start_clock(db, self.settings, [review.revision_id])
        return True

    def _give_up(self, what: str, error: SlackError) -> bool:
        review = self.review
        reviews.record_card_failure(self.db, review.revision_id, "refused", str(error))
        advice = f"decide it at the desk, or with newsposts review show {review.item_hash[:8]}"
        message = f'{what} for "{review.title}" ({error}); {advice}'
        raise_alert(self.db, NoticeCode.CARD_REFUSED, message, review.revision_id)
        return False

    def update(self) -> None:
        channel, ts, review = str(self.row.card_channel), str(self.row.card_ts), self.review
        edit = partial(self.slack.call, "chat.update", channel=channel, ts=ts, parse="none")
        self._write(review, lambda card: edit(text=escape(card.text), blocks=card.blocks))
        if review.source_version != self.row.card_source:
            # A reply or a ✅ that is there already was not about the change that the card has just been given.
            replies = self.slack.replies(channel, ts) if review.source_change else []
            ticked = review.source_change and not review.closed_as and editors_who_ticked(self.slack, self.settings, ts)
            self._record_source(max([ts, *(reply["ts"] for reply in replies)], key=Decimal), ticked=bool(ticked))

    def _record_source(self, after: str, *, ticked: bool = False) -> None:
        """Whoever replies after this message has seen the change at the source that the card now shows, if any."""
        review = self.review
        reviews.record_card_source(
            self.db, review.revision_id, review.source_version, time_of(after), ticked_before=ticked
        )

    def _write(self, review: Review, request: Callable[[Card], _Answer], *, is_new: bool = False) -> _Answer:
        """Slack fails a whole message for an image that it cannot show or has not scanned, so this retries."""
        db, row = self.db, self.row
        uploaded = upload_images(db, self.slack, review, row, is_new=is_new)
        card = lay_out(db, self.settings, review, row, row.card_files | uploaded if row.card_image else None)
        waits = list(SCAN_WAITS if uploaded else ())
        while True:
            try:
                answer = request(card)
            except SlackError as error:
                if not (card.has_image and error.about_one_message):
                    if card.has_hotlink and error.maybe_written:  # Slack may have timed out fetching it
                        reviews.drop_card_image(db, row.revision_id)
                    raise
                if waits and error.code == "invalid_blocks":
                    time.sleep(waits.pop(0))
                else:
                    reviews.drop_card_image(db, row.revision_id)
                    card = lay_out(db, self.settings, review, row, None)
            else:
                record_times(db, review, card.timing)
                return answer
