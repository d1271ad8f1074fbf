"""The member of the workspace who clicked, reacted or typed, and the steps that those three share."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

from newsposts_dagster.actions.access import Actor, Permission, attempt, editor_name
from newsposts_dagster.actions.decide import Approval, approve
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.actions.revise import reopen
from newsposts_dagster.actions.source_changes import is_held
from newsposts_dagster.config import Config
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import shorten
from newsposts_dagster.doors.slack.wording import words
from newsposts_dagster.review.deadlines import time_out
from newsposts_dagster.review.slack.images import shown_files, why_unseen
from newsposts_dagster.review.slack.notes import queue_note
from newsposts_dagster.store.items import Item
from newsposts_dagster.store.reviews import ReviewRow
from newsposts_dagster.store.revisions import load_revision


@dataclass(frozen=True)
class Member:
    db: Db
    config: Config
    id: str

    @property
    def acting(self) -> tuple[Db, Config, Actor]:
        """The first arguments of every action."""
        return self.db, self.config, Actor("slack", self.id)

    @property
    def is_editor(self) -> bool:
        return editor_name(self.config, Actor("slack", self.id)) is not None

    def asking(
        self, what: str, item_hash: str | None = None, permission: Permission = Permission.READ
    ) -> AbstractContextManager[Actor]:
        """For reading a request, so that a stranger's or a garbled one is logged like any other refusal."""
        return attempt(*self.acting, permission, what, item_hash)

    def approve(self, card: ReviewRow, approval: Approval, objection: str | None = None) -> None:
        """A late approval does not count, and brings a fresh card while the story is fresh."""
        drafts = load_revision(self.db, card.revision_id).drafts
        chosen = {name: draft for name, draft in drafts.items() if approval.covers(name)}
        objection = objection or why_unseen(chosen, shown_files(card))
        try:
            approve(*self.acting, card.item_hash, card.revision_id, approval, objection)
        except Refusal as refusal:
            if refusal.code is not RefusalCode.TOO_LATE:
                raise
            time_out(self.db, self.config, card.item_hash)
            try:
                reopen(*self.acting, card.item_hash, waive_age=False, seen_closed=True)
            except Refusal as second:
                raise Refused(f"that came after the deadline, and {words(second)}") from None
            raise Refused("that came after the deadline; a fresh card is on its way") from None

    def reopen(self, item: Item) -> str:
        drafted = reopen(*self.acting, item.item_hash, seen_closed=True)
        next_step = "A fresh card is on its way." if drafted else "It will be drafted."
        return f"Reopened “{shorten(item.title, 70)}”. {next_step}"

    def is_held(self, card: ReviewRow) -> bool:
        """Whether this card was approved, and a change at the source holds its posts."""
        return card.closed_as == "decided" and is_held(self.db, card.item_hash)

    def answer(self, card: ReviewRow, text: str) -> None:
        """Queue a reply in the card's thread."""
        queue_note(self.db, str(card.card_channel), card.card_ts, text)
