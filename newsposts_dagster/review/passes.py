"""What the review stage sends: requests for a decision, then updates. `doors/slack` reads the answers."""

from collections.abc import Iterator
from contextlib import contextmanager

from newsposts_dagster.clients.slack.api import Slack
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, Store, advisory_lock
from newsposts_dagster.review.deadlines import start_clock
from newsposts_dagster.review.email.sending import mail_reviews
from newsposts_dagster.review.needs import refresh_needs
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.slack.alerts import deliver_alerts
from newsposts_dagster.review.slack.cards import refresh_cards, send_cards
from newsposts_dagster.review.slack.notes import deliver_notes
from newsposts_dagster.review.slack.reminders import queue_reminder
from newsposts_dagster.store import copies
from newsposts_dagster.store.alerts import NEWS_FOR
from newsposts_dagster.store.items import expire_unasked
from newsposts_dagster.store.messages import drop_old_alert_messages

LOCK_WAIT = 60


@contextmanager
def slack_job(db: Db, settings: ReviewSettings, job: str, may_block: bool) -> Iterator[Slack | None]:
    """Slack, if it is set up and no other worker is doing this job."""
    if settings.slack is None:
        yield None
        return
    with advisory_lock(db, f"slack {job}", LOCK_WAIT if may_block else 0) as held:
        yield Slack(settings.slack) if held else None


def ask_editors(db: Db, settings: ReviewSettings, *, may_block: bool = True, store: Store | None = None) -> int:
    """Ask about every draft that has not been asked about. Raises `Outage` while a card or an email cannot be sent.

    Emails are signed with the key in `store`. Without it they are left to their own sensor.
    """
    if copies.is_held(db):
        return 0
    expire_unasked(db, settings.max_age)
    refresh_needs(db, settings)
    if settings.slack is None and not settings.mailed_editors:
        return start_clock(db, settings)
    try:
        with slack_job(db, settings, "cards", may_block) as slack:
            asked = send_cards(db, settings, slack, may_block=may_block) if slack else 0
    finally:
        mailed = mail_reviews(store, db, settings, may_block=may_block) if store else 0
    return asked + mailed


def tell_editors(db: Db, settings: ReviewSettings, *, may_block: bool = True) -> None:
    """Bring cards up to date, and deliver the queued answers, reminders and alerts."""
    if settings.slack is None:
        drop_old_alert_messages(db, now() - NEWS_FOR)
    with slack_job(db, settings, "updates", may_block) as slack:
        if slack:
            try:
                if not copies.is_held(db):  # the cards belong to the original database
                    refresh_cards(db, settings, slack)
                    queue_reminder(db, settings, slack.settings.channel)
                    deliver_notes(db, slack, may_block=may_block)
            finally:
                deliver_alerts(db, settings, slack)
