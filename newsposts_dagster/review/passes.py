"""The two passes of review: asking editors, and collecting what they said."""

from collections.abc import Iterator
from contextlib import contextmanager

from newsposts_dagster.core.database import Db, advisory_lock
from newsposts_dagster.core.slack import Slack
from newsposts_dagster.review.asking import retire_unasked, start_clock
from newsposts_dagster.review.decide import time_out
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.slack.alerts import deliver_alerts
from newsposts_dagster.review.slack.cards import refresh_cards, send_cards
from newsposts_dagster.review.slack.reactions import collect_reactions

LOCK_WAIT = 60


@contextmanager
def _slack(db: Db, settings: ReviewSettings, job: str, wait: float) -> Iterator[Slack | None]:
    """Slack, if it is set up and no other worker is doing this job."""
    if settings.slack is None:
        yield None
        return
    with advisory_lock(db, f"slack {job}", wait) as held:
        yield Slack(settings.slack) if held else None


def ask_editors(db: Db, settings: ReviewSettings, *, patient: bool = True) -> int:
    """Ask about every draft that has not been asked about. Raises `Outage` while a card cannot be sent."""
    retire_unasked(db, settings)
    if settings.slack is None:
        return start_clock(db, settings)
    with _slack(db, settings, "cards", LOCK_WAIT if patient else 0) as slack:
        return send_cards(db, settings, slack, patient=patient) if slack else 0


def collect_decisions(db: Db, settings: ReviewSettings, *, patient: bool = True) -> None:
    """Read reactions, then time out what is overdue, whether or not Slack answered."""
    try:
        with _slack(db, settings, "reactions", LOCK_WAIT if patient else 0) as slack:
            if slack:
                collect_reactions(db, settings, slack)
    finally:
        time_out(db)


def tell_editors(db: Db, settings: ReviewSettings, *, patient: bool = True) -> None:
    """Bring cards up to date, and deliver the queued alerts."""
    with _slack(db, settings, "news", LOCK_WAIT if patient else 0) as slack:
        if slack:
            try:
                refresh_cards(db, settings, slack)
            finally:
                deliver_alerts(db, slack)
