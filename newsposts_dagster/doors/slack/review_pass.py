"""One pass of review: read what editors said in Slack, time out what is overdue, then send cards and answers."""

from datetime import timedelta
from functools import partial

from newsposts_dagster.clients.slack.api import HISTORY, SlackError
from newsposts_dagster.config import Config
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.doors.slack.inbox import read_channel, was_read_within
from newsposts_dagster.doors.slack.routing import Newsrooms
from newsposts_dagster.review.deadlines import time_out
from newsposts_dagster.review.passes import ask_editors, slack_job, tell_editors
from newsposts_dagster.store import copies
from newsposts_dagster.store.alerts import AlertCode, clear_alert, raise_alert


def collect_decisions(db: Db, config: Config, *, may_block: bool = True, newsrooms: Newsrooms | None = None) -> None:
    """Overdue reviews time out whether or not Slack answered."""
    if copies.is_held(db):
        return
    try:
        with slack_job(db, config, "reactions", may_block=may_block) as slack:
            if slack:
                read_channel(db, config, slack, newsrooms or {}, may_block=may_block)
    finally:
        if not copies.is_held(db):  # the read may have shown that this database is a copy
            time_out(db, config)


def review_pass(db: Db, config: Config, *, may_block: bool = True, newsrooms: Newsrooms | None = None) -> None:
    """Each part runs even if Slack refuses another, so that the alert about it gets out."""
    outages = []
    for part in (partial(collect_decisions, newsrooms=newsrooms), ask_editors, tell_editors):
        try:
            part(db, config, may_block=may_block)
        except Outage as error:
            outages.append(error)
            if isinstance(error, SlackError) and error.maybe_written:  # Slack is not answering at all
                break
    if lasting := [outage for outage in outages if not _only_slowed(db, outage)]:
        raise_alert(db, AlertCode.SLACK, str(lasting[0]))
    if outages:
        raise outages[0]
    clear_alert(db, AlertCode.SLACK)


def _only_slowed(db: Db, outage: Outage) -> bool:
    """A rate limit that lets a read through now and then would raise and clear an alert on every other pass."""
    throttled = isinstance(outage, SlackError) and (outage.method, outage.code) == (HISTORY, "ratelimited")
    return throttled and was_read_within(db, timedelta(minutes=5))
