"""Reads the ✅ and ❌ on a card. `doors/slack` turns them into decisions."""

from typing import Any

from newsposts_dagster.clients.slack.api import Slack
from newsposts_dagster.core.database import Db
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.slack.notes import queue_note
from newsposts_dagster.review.view import Review
from newsposts_dagster.store.decisions import Verdict, log_refusal, note_reaction

Reaction = tuple[Verdict, str]  # with the member's id

VERDICTS: dict[str, Verdict] = {"x": "rejected", "white_check_mark": "approved"}
NOT_ALL_SHOWN = "part of this card's text had not reached its thread"
AGAIN = "To approve this card as it stands, remove your ✅, wait ten seconds, and add it again"


def verdicts_in(message: dict[str, Any]) -> set[Reaction]:
    reactions = message.get("reactions", [])
    return {(VERDICTS[r["name"]], user) for r in reactions if r["name"] in VERDICTS for user in r["users"]}


def reactions_on(slack: Slack, ts: str) -> set[Reaction]:
    return verdicts_in(slack.call("reactions.get", channel=slack.settings.channel, timestamp=ts, full=True)["message"])


def reactions_in(slack: Slack, message: dict[str, Any]) -> set[Reaction]:
    """For a message from the channel's history, which cuts long lists of who reacted."""
    cut = any(r["name"] in VERDICTS and r["count"] > len(r["users"]) for r in message.get("reactions", []))
    return reactions_on(slack, message["ts"]) if cut else verdicts_in(message)


def editors_who_ticked(slack: Slack, settings: ReviewSettings, ts: str) -> list[str]:
    """The member ids of the editors whose ✅ is on this card."""
    editors = {editor.slack for editor in settings.editors}
    return sorted(member for verdict, member in reactions_on(slack, ts) if verdict == "approved" and member in editors)


def refuse_early_tick(db: Db, review: Review, channel: str, ts: str, member: str) -> None:
    """A ✅ that was there before the card's thread was complete cannot have been about all of the text."""
    if note_reaction(db, review.revision_id, member, "approved", by_editor=True):
        log_refusal(
            db,
            who=member,
            door="slack",
            action="approved",
            code="not_all_shown",
            reason=NOT_ALL_SHOWN,
            item_hash=review.item_hash,
            revision_id=review.revision_id,
        )
        queue_note(db, channel, ts, f"A ✅ did not count: {NOT_ALL_SHOWN}. {AGAIN}.")
