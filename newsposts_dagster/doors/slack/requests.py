"""What a member of the workspace can ask for, by click or by message. Each checks the allowlist and logs a refusal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from newsposts_dagster.actions import revise
from newsposts_dagster.actions.access import Access, Actor, TooLate, acting, editor_name, log_refusal
from newsposts_dagster.actions.correct import retract
from newsposts_dagster.actions.decide import decide, time_out
from newsposts_dagster.actions.source_changes import Choice, is_held, settle_change
from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.slack.evidence import CAN_DUPLICATE

Settlement = Posted | Literal["resend", "drop"]

NOT_ALL_SHOWN = "part of this card's text had not reached its thread"


@dataclass(frozen=True)
class Controls:
    """What belongs to other stages, which this one cannot import. Each may raise `Refused`."""

    find_item: Callable[[Db, str], str]
    set_paused: Callable[[Db, str | None, bool, str], str]  # channel, paused, editor; returns what now stands
    resolve: Callable[[Db, str, str, str, Settlement], object]  # editor, item, channel
    problems: Callable[[Db], list[str]]
    submit: Callable[[Db, str, str], str]  # editor, link; returns what to tell the editor


@dataclass(frozen=True)
class Door:
    """One member's way in. A `card` is a row of `reviews`."""

    db: Db
    settings: ReviewSettings
    member: str

    @property
    def actor(self) -> Actor:
        return Actor("slack", self.member)

    @property
    def is_editor(self) -> bool:
        return any(editor.slack == self.member for editor in self.settings.editors)

    @contextmanager
    def checked(self, action: str, item_hash: str | None = None) -> Iterator[str]:
        """The editor's name, for a step that locks no story."""
        try:
            yield editor_name(self.settings, self.actor)
        except Refused as refusal:
            log_refusal(self.db, self.actor, action, item_hash, refusal)
            raise

    @contextmanager
    def on(self, card: Any, action: str) -> Iterator[Access]:
        with acting(self.db, self.settings, self.actor, action, card.item_hash, card.revision_id) as access:
            yield access

    @contextmanager
    def approving(self, card: Any, action: str = "approved") -> Iterator[None]:
        with self.on(card, action) as access:
            access.require_open(card.revision_id)
            if card.card != "sent":
                raise Refused(f"{NOT_ALL_SHOWN}; read the rest when it arrives, or decide at the desk")
            yield

    def approve(self, card: Any, objection: str | None = None, **options: Any) -> None:
        """A late approval does not count, and brings a fresh card while the story is fresh."""
        try:
            with self.approving(card):
                if objection:
                    raise Refused(objection)
                decide(
                    self.db,
                    self.settings,
                    self.actor,
                    card.item_hash,
                    "approved",
                    revision_id=card.revision_id,
                    **options,
                )
        except TooLate:
            time_out(self.db, self.settings, card.item_hash)
            try:
                self.reopen(card.item_hash, waive_age=False)
            except Refused as refusal:
                raise TooLate(f"that came after the deadline, and {refusal}") from None
            raise TooLate("that came after the deadline; a fresh card is on its way") from None

    def reject(self, card: Any, reason: str | None = None) -> None:
        item_hash = card.item_hash
        decide(self.db, self.settings, self.actor, item_hash, "rejected", revision_id=card.revision_id, note=reason)

    def edit(self, card: Any, channel: str, text: str) -> None:
        """An editor's replies to one card build on each other. The result waits for approval on a new card."""
        with self.on(card, "edit") as access:
            all_mine = scalar(
                self.db,
                "SELECT bool_and(origin = 'edit' AND editor = %s) FROM revisions WHERE item_hash = %s AND id > %s",
                [access.editor, card.item_hash, card.revision_id],
            )
            access.require_open(None if all_mine else card.revision_id)
            revise.edit(self.db, self.settings, self.actor, card.item_hash, {channel: text})

    def redraft(self, card: Any, note: str | None) -> None:
        with self.on(card, "redraft") as access:
            access.require_open(card.revision_id)
            revise.redraft(self.db, self.settings, self.actor, card.item_hash, note)

    def settle_change(self, card: Any, choice: Choice, seen: int | None, note: str | None = None) -> str:
        return settle_change(self.db, self.settings, self.actor, card.item_hash, choice, seen=seen, note=note)

    def is_held(self, card: Any) -> bool:
        """Whether this card is an approved one, with posts that a change at their source holds."""
        return card.closed_as == "decided" and is_held(self.db, card.item_hash)

    def reopen(self, item_hash: str, *, waive_age: bool = True) -> str:
        drafted = revise.reopen_once(self.db, self.settings, self.actor, item_hash, waive_age=waive_age)
        return f"Reopened {item_hash[:8]}. " + ("A fresh card is on its way." if drafted else "It will be drafted.")

    def stop(self, card: Any) -> str:
        """Drops the posts that certainly have not left. A retraction of any other could delete a live post."""
        with self.on(card, "stop") as access:
            posts = self.db.execute(
                """SELECT channel, state IN ('scheduled', 'failed') AND NOT doubted AND platform_post_id IS NULL AS here
                   FROM publish_log WHERE item_hash = %s AND state NOT IN ('expired', 'dropped', 'retracted')
                   ORDER BY channel""",
                [card.item_hash],
            ).fetchall()
            stopped, left = ([post.channel for post in posts if post.here == here] for here in (True, False))
            too_late = (
                f"Too late for {', '.join(left)}: it is, or may be, live. To take it down, retract it at the desk."
            )
            if not stopped:
                raise Refused(too_late if left else "none of this story's posts is waiting to go out")
            for channel in stopped:
                retract(self.db, self.settings, self.actor, card.item_hash, channel)
        return f"{access.editor} stopped {', '.join(stopped)}, which will not go out." + (
            f" {too_late}" if left else ""
        )

    def settle(
        self, controls: Controls, item_hash: str, channel: str, how: Settlement, seen_at: datetime, *, warned: bool
    ) -> str:
        """`seen_at` is when the editor had the evidence in view."""
        with acting(self.db, self.settings, self.actor, "resolve", item_hash) as access:
            query = "SELECT * FROM publish_log WHERE item_hash = %s AND channel = %s"
            post = self.db.execute(query, [item_hash, channel]).fetchone()
            if post and post.changed_at > seen_at:
                raise Refused(f"the post has changed since then, and is now {post.state.replace('_', ' ')}; look again")
            if post and post.doubted and how == "resend" and not warned:
                raise Refused(f"{CAN_DUPLICATE} Look at the account first, then ask again, ending with “anyway”.")
            controls.resolve(self.db, access.editor, item_hash, channel, how)
        done = "recorded as published" if isinstance(how, Posted) else "dropped" if how == "drop" else "scheduled again"
        warning = f" {CAN_DUPLICATE}" if how == "resend" and post and post.doubted else ""
        return f"Post {item_hash[:8]} {channel} is {done}, by {access.editor}.{warning}"
