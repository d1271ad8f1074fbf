"""What the review stage sends: requests for a decision, then updates. `doors/slack` reads the answers."""

from collections.abc import Iterator
from contextlib import contextmanager

from newsposts_dagster.clients.slack.api import Slack
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, Store, advisory_lock
from newsposts_dagster.review.deadlines import start_clock
from newsposts_dagster.review.email.sending import mail_reviews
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


# TRANSITIONAL
from functools import partial
from newsposts_dagster.review.deadlines import time_out
from newsposts_dagster.clients.slack.api import HISTORY, SlackError
from newsposts_dagster.core.database import scalar
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.store.alerts import clear_alert, raise_alert
Controls = int


def collect_decisions(
    db: Db, settings: ReviewSettings, controls: Controls | None = None, *, may_block: bool = True
) -> None:
    patient = may_block
    """Read reactions and messages, then time out what is overdue, whether or not Slack answered."""
    if copies.is_held(db):
        return
    try:
        with slack_job(db, settings, "reactions", patient) as slack:
            if slack:
                from newsposts_dagster.doors.slack.inbox import read_channel

                read_channel(db, settings, slack, controls, patient=patient)
    finally:
        if not copies.is_held(db):  # the read may have shown it to be one
            time_out(db, settings)


def _only_slowed(db: Db, outage: Outage) -> bool:
    """A rate limit that lets a read through now and then would raise and clear an alert on every other pass."""
    read_lately = "SELECT true FROM slack_channels WHERE read_to > now() - interval '5 minutes'"
    throttled = isinstance(outage, SlackError) and (outage.method, outage.code) == (HISTORY, "ratelimited")
    return throttled and bool(scalar(db, read_lately))


def review_pass(db: Db, settings: ReviewSettings, controls: Controls | None = None, *, patient: bool = True) -> None:
    """Collect, ask and tell. Each part runs even if Slack refuses another, so that the alert about it gets out."""
    outages = []
    for part in (partial(collect_decisions, controls=controls), ask_editors, tell_editors):
        try:
            part(db, settings, may_block=patient)
        except Outage as error:
            outages.append(error)
            if isinstance(error, SlackError) and error.maybe_written:  # Slack is not answering at all
                break
    if lasting := [outage for outage in outages if not _only_slowed(db, outage)]:
        raise_alert(db, "slack", str(lasting[0]))
    if outages:
        raise outages[0]
    clear_alert(db, "slack")

