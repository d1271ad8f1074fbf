"""Refusals and results, in words for an editor in Slack: no shell command, and no hash."""

import logging

import psycopg

from newsposts_dagster.actions.receipts import DoorWords
from newsposts_dagster.actions.refusals import RefusalCode
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import explain
from newsposts_dagster.ingest.manual.submission import Submission
from newsposts_dagster.review.slack.notes import literal

log = logging.getLogger(__name__)

_REOPEN = "; to bring it back, reply “reopen” in its card's thread"

words = DoorWords(
    next_steps={
        RefusalCode.NOT_AN_EDITOR: "; whoever runs newsposts can add this Slack id under `editors`",
        RefusalCode.ONLY_A_WRITER: ": reply “pass: your note” in its card's thread",
        RefusalCode.NEEDS_SENIOR: ". To hand it to them, use Pass on, or reply “pass: your note” in its card's thread",
        RefusalCode.REPLACED: "; use its newest card",
        RefusalCode.TOO_LATE: _REOPEN,
        RefusalCode.TOO_OLD: _REOPEN,
        RefusalCode.NOT_ALL_SHOWN: "; read the rest when it arrives, or decide at the desk",
        RefusalCode.NO_SLOT: ". Post now and Schedule each choose a time",
        RefusalCode.MAY_DUPLICATE: ", then ask again, ending with “anyway”.",
    }
)


def not_done(error: Exception) -> str:
    return f"Not done: {literal(words(error))}"


def unexpected(error: Exception) -> Outage:
    """The log gets its details, and the member a sentence."""
    log.warning("A request from Slack failed: %s", explain(error))
    busy = isinstance(error, psycopg.OperationalError)
    return Outage("the database is busy or away; try again" if busy else "newsposts met an error; see its log")


def submitted(story: Submission) -> str:
    if story.queued:
        unread = f" The page could not be read ({story.problem}), so check the draft." if story.problem else ""
        return f"Added “{story.title}”.{unread} It will be drafted shortly."
    advice = (
        " For a fresh card, write “reopen” and its link." if story.status in ("stale", "rejected", "timed_out") else ""
    )
    return f"Already known: “{story.title}”. Nothing changed. It is {story.status.replace('_', ' ')}.{advice}"
