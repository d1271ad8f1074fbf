"""Turns reactions on cards into decisions. Each has its effect, or its refusal, once."""

from newsposts_dagster.actions.correct import cancel
from newsposts_dagster.actions.decide import Approval, reject
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import shorten
from newsposts_dagster.doors.slack.member import Member
from newsposts_dagster.doors.slack.wording import words
from newsposts_dagster.review.slack.notes import queue_private_note
from newsposts_dagster.store.decisions import Verdict, note_reaction, verdict_on
from newsposts_dagster.store.items import load_item
from newsposts_dagster.store.reviews import ReviewRow

# Explained to them alone. Any other refusal concerns the card, and goes in its thread.
ABOUT_THE_MEMBER = (RefusalCode.NOT_AN_EDITOR, RefusalCode.ONLY_A_WRITER, RefusalCode.NEEDS_SENIOR)


def apply_reaction(member: Member, card: ReviewRow, verdict: Verdict, objection: str | None = None) -> None:
    """The caller has a transaction open, so the effect and the record of it are one write."""
    if not note_reaction(member.db, card.revision_id, member.id, verdict, member.is_editor):
        return
    decided = verdict_on(member.db, card, or_on_its_edit=verdict == "rejected")
    if member.is_editor and (decided == verdict or (decided, verdict) == ("timed_out", "rejected")):
        if verdict == "approved" and member.is_held(card):
            member.answer(card, "A ✅ does not release a held post; reply “send”.")
        return  # it agrees with what stands
    try:
        if verdict == "approved":
            member.approve(card, Approval(source_seen=None if card.ticked_before else card.card_source), objection)
        elif decided in ("approved", "lapse"):
            member.answer(card, words(cancel(*member.acting, card.item_hash)))
        else:
            reject(*member.acting, card.item_hash, card.revision_id)
    except Refused as refusal:
        mark = "✅" if verdict == "approved" else "❌"
        if isinstance(refusal, Refusal) and refusal.code in ABOUT_THE_MEMBER:
            title = shorten(load_item(member.db, card.item_hash).title, 70)
            said = f"Your {mark} on “{title}” did not count: {words(refusal)}."
            queue_private_note(member.db, str(card.card_channel), member.id, said)
        else:
            member.answer(card, f"A {mark} did not count: {words(refusal)}")
