"""Turns reactions on cards into decisions. One read of the channel covers every card."""

from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.slack import Slack
from newsposts_dagster.review.access import Actor, TooLate
from newsposts_dagster.review.decide import Verdict, decide, time_out
from newsposts_dagster.review.revise import reopen
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.slack.cards import marker_of

VERDICTS: dict[str, Verdict] = {"x": "rejected", "white_check_mark": "approved"}
WATCH_CLOSED = timedelta(hours=24)  # for late reactions, which are logged and answered with a fresh card


def collect_reactions(db: Db, settings: ReviewSettings, slack: Slack) -> None:
    cards = db.execute(
        """SELECT r.*, ARRAY(SELECT concat_ws(' ', who, action, reason LIKE '%%is not an editor%%') FROM refusals f
                             WHERE f.item_hash = r.item_hash AND f.revision_id = r.revision_id) AS refused
           FROM reviews r
           WHERE card = 'sent' AND card_channel = %s
             AND (closed_at IS NULL OR closed_as IN ('timed_out', 'replaced') AND closed_at > now() - %s)""",
        [slack.settings.channel, WATCH_CLOSED],
    ).fetchall()
    if not cards:
        return
    by_ts, by_marker = {card.card_ts: card for card in cards}, {str(card.marker): card for card in cards}
    seen: dict[int, set[tuple[Verdict, str]]] = {card.revision_id: set() for card in cards}
    for message in slack.history(slack.settings.channel, min(by_ts, key=Decimal)):
        if card := by_ts.get(message["ts"]) or by_marker.get(marker_of(message) or ""):
            seen[card.revision_id] |= _verdicts(slack, message)
    for card in cards:
        _apply(db, settings, card, seen[card.revision_id])


def _verdicts(slack: Slack, message: dict[str, Any]) -> set[tuple[Verdict, str]]:
    reactions = message.get("reactions", [])
    if any(r["name"] in VERDICTS and r["count"] > len(r["users"]) for r in reactions):  # history cuts long lists
        full = slack.call("reactions.get", channel=slack.settings.channel, timestamp=message["ts"], full=True)
        reactions = full["message"].get("reactions", [])
    return {(VERDICTS[r["name"]], user) for r in reactions if r["name"] in VERDICTS for user in r["users"]}


def _apply(db: Db, settings: ReviewSettings, card: Any, seen: set[tuple[Verdict, str]]) -> None:
    editors = {editor.slack for editor in settings.editors}
    # A refused reaction stays refused, and is logged once, unless its member has been made an editor since.
    seen = {
        (verdict, user) for verdict, user in seen if f"{user} {verdict} {'ft'[user not in editors]}" not in card.refused
    }
    vetoed = any(verdict == "rejected" and user in editors for verdict, user in seen)
    settled = False
    for verdict, user in sorted(seen):
        if user in editors and (settled or vetoed != (verdict == "rejected")):
            continue
        actor = Actor("slack", user)
        try:
            decide(db, settings, actor, card.item_hash, verdict, revision_id=card.revision_id)
            settled = True
        except TooLate:
            settled = True
            if verdict == "approved":
                time_out(db)
                with suppress(Refused):  # logged, and the old card says how to reopen the story
                    reopen(db, settings, actor, card.item_hash, waive_age=False)
        except Refused:
            if user in editors:  # decide() has logged it; the card, drawn afresh, tells the editor why
                db.execute("UPDATE reviews SET news = news + 1 WHERE revision_id = %s", [card.revision_id])
