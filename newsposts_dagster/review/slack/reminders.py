"""One reminder for all the cards that are about to expire."""

from datetime import datetime, timedelta
from typing import NamedTuple

from newsposts_dagster.clients.slack.blocks import line, link, rich, words
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import count, shorten
from newsposts_dagster.review.lapse import silences
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.slack.notes import queue_note
from newsposts_dagster.store.reviews import mark_reminded

SHORTEST_TIMEOUT = timedelta(minutes=30)  # with less, the card is its own reminder
LONGEST_NOTICE = timedelta(minutes=30)
MOST_LISTED = 25


class _ExpiringCard(NamedTuple):
    revision_id: int
    deadline: datetime
    card_ts: str
    title: str


def queue_reminder(db: Db, settings: ReviewSettings, channel: str) -> None:
    """When one card is due a reminder, the reminder also lists those that soon will be."""
    if settings.review.timeout < SHORTEST_TIMEOUT or not settings.review.is_open(settings.zone, now()):
        return
    notice = min(settings.review.timeout / 4, LONGEST_NOTICE)
    cards = db.all(
        _ExpiringCard,
        """SELECT r.revision_id, r.deadline, r.card_ts, i.title FROM reviews r JOIN items i USING (item_hash)
           WHERE closed_at IS NULL AND card = 'sent' AND card_channel = %s AND NOT reminded
             AND deadline BETWEEN now() AND now() + %s
           ORDER BY deadline, r.revision_id""",
        [channel, 2 * notice],
    )
    if not cards or cards[0].deadline > now() + notice:
        return
    ids = [card.revision_id for card in cards]
    lapsing = {each for each, silence in silences(db, ids).items() if silence.lapse(settings)}
    then = f"{len(lapsing)} will then go out unreviewed" if lapsing else "nothing is posted without approval"
    heading = f"⏰ {count(len(cards), 'card')} will expire soon, and {then}."
    lines = [line(words(heading, bold=True))]
    for card in cards[:MOST_LISTED]:
        address = f"https://slack.com/archives/{channel}/p{card.card_ts.replace('.', '')}"
        when = settings.local(card.deadline) + (" · publishes itself" if card.revision_id in lapsing else "")
        lines.append(line(words(f"{when} · {shorten(card.title, 80)} "), link(address)))
    if len(cards) > MOST_LISTED:
        lines.append(line(words(f"and {len(cards) - MOST_LISTED} more")))
    with db.transaction():
        mark_reminded(db, ids)
        queue_note(db, channel, None, heading, [rich(*lines)], cards[-1].deadline)
