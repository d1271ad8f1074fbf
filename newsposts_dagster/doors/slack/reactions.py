"""Turns reactions on cards into decisions. Each has its effect, or its refusal, once."""

from typing import Any

from newsposts_dagster.actions.access import log_refusal
from newsposts_dagster.actions.decide import Verdict
from newsposts_dagster.clients.slack.api import Slack
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.doors.slack.requests import NOT_ALL_SHOWN, Door
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.slack.notes import queue_note
from newsposts_dagster.review.view import Review

Reaction = tuple[Verdict, str]  # with the member's id

VERDICTS: dict[str, Verdict] = {"x": "rejected", "white_check_mark": "approved"}
AGAIN = "To approve this card as it stands, remove your ✅, wait ten seconds, and add it again"


def verdicts_in(message: dict[str, Any]) -> set[Reaction]:
    reactions = message.get("reactions", [])
    return {(VERDICTS[r["name"]], user) for r in reactions if r["name"] in VERDICTS for user in r["users"]}


def reactions_on(slack: Slack, ts: str) -> set[Reaction]:
    return verdicts_in(slack.call("reactions.get", channel=slack.settings.channel, timestamp=ts, full=True)["message"])


def reactions_in(slack: Slack, message: dict[str, Any]) -> set[Reaction]:
    """History cuts long lists of who reacted."""
    cut = any(r["name"] in VERDICTS and r["count"] > len(r["users"]) for r in message.get("reactions", []))
    return reactions_on(slack, message["ts"]) if cut else verdicts_in(message)


def _is_new(door: Door, revision_id: int, verdict: Verdict) -> bool:
    query = "INSERT INTO slack_reactions VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING"
    return bool(door.db.execute(query, [revision_id, door.member, verdict, door.is_editor]).rowcount)


def forget_removed(db: Db, card: Any, seen: set[Reaction]) -> None:
    for verdict, member in {(verdict, member) for verdict, member, _ in card.reacted} - seen:
        query = "DELETE FROM slack_reactions WHERE revision_id = %s AND member = %s AND verdict = %s"
        db.execute(query, [card.revision_id, member, verdict])


def refuse_early_ticks(
    db: Db, settings: ReviewSettings, review: Review, channel: str, ts: str, seen: set[Reaction]
) -> None:
    """A ✅ that was there before the thread was complete cannot have been about all of the text."""
    for verdict, member in sorted(seen):
        door = Door(db, settings, member)
        if verdict == "approved" and door.is_editor and _is_new(door, review.revision_id, verdict):
            log_refusal(db, door.actor, verdict, review.item_hash, Refused(NOT_ALL_SHOWN), review.revision_id)
            queue_note(db, channel, ts, f"A ✅ did not count: {NOT_ALL_SHOWN}. {AGAIN}.")


def apply_reaction(door: Door, card: Any, verdict: Verdict, objection: str | None = None) -> None:
    """The caller has a transaction open, so the effect and the record of it are one write."""
    if not _is_new(door, card.revision_id, verdict):
        return
    db, answer = door.db, None
    decided = scalar(
        db,
        """SELECT d.verdict FROM reviews r JOIN decisions d USING (revision_id)
           WHERE r.item_hash = %(item)s AND (r.revision_id = %(id)s OR %(veto)s AND r.card_wanted AND r.revision_id =
               (SELECT min(revision_id) FROM reviews WHERE item_hash = %(item)s AND revision_id > %(id)s))
           ORDER BY r.revision_id""",
        {"item": card.item_hash, "id": card.revision_id, "veto": verdict == "rejected"},
    )
    if door.is_editor and (decided == verdict or (decided, verdict) == ("timed_out", "rejected")):
        if verdict == "approved" and door.is_held(card):
            queue_note(db, card.card_channel, card.card_ts, "A ✅ does not release a held post; reply “send”.")
        return  # agreement
    try:
        if verdict == "approved":
            door.approve(card, objection, source_seen=None if card.ticked_before else card.card_source)
        elif decided in ("approved", "lapse"):
            answer = door.stop(card)
        else:
            door.reject(card)
    except Refused as refusal:
        answer = f"A {'✅' if verdict == 'approved' else '❌'} did not count: {refusal}" if door.is_editor else None
    if answer:
        queue_note(db, card.card_channel, card.card_ts, answer)
