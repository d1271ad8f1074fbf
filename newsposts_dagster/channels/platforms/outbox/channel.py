"""The outbox: posts go to a local Atom feed and a page with share links. It needs no account."""

import shutil
from datetime import timedelta
from pathlib import Path
from typing import Any, Self
from uuid import UUID

from psycopg.types.json import Jsonb
from pydantic import Field, field_validator, model_validator

from newsposts_dagster.channels.base import Channel, Delivery, Moved, Session
from newsposts_dagster.channels.kinds import channel_class
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, NotWritten, Outcome, Posted
from newsposts_dagster.channels.platforms.outbox.pages import write_pages
from newsposts_dagster.channels.toolkit.images import approved_image
from newsposts_dagster.content.draft import Draft, LinkPlace
from newsposts_dagster.content.post_parts import PostImage
from newsposts_dagster.core.settings import Duration, invalid


def outbox_folder(data: Path) -> Path:
    return data / "outbox"


class Outbox(Channel):
    like: str | None = Field(None, description="The kind whose text rules apply.")
    min_gap: Duration = timedelta(0)
    settle: Duration = timedelta(0)
    metrics: bool | None = Field(False, description="An outbox has no engagement to collect.")

    limit = 5000
    limit_varies = True
    has_local_page = True
    after_lost_reply = "the post is looked up by its key, and added if it is missing"
    repeat_rule = "an outbox takes the same text again"
    cannot_attach = None
    cannot_reply = None
    cannot_warn = None
    cannot_correct = None
    cannot_retract = None
    cannot_read = None

    @field_validator("like")
    @classmethod
    def _known_kind(cls, kind: str) -> str:
        if channel_class(kind).faults("News"):
            raise ValueError(f"an outbox takes short posts, and {kind} takes none")
        return kind

    # These two replace the checks of every channel, which know nothing of `like`.

    @field_validator("link_in")
    @classmethod
    def _only_with_a_card(cls, place: LinkPlace | None) -> LinkPlace | None:
        return place

    @field_validator("mentions")
    @classmethod
    def _only_real_accounts(cls, accounts: dict[str, str]) -> dict[str, str]:
        return accounts

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        platform = channel_class(self.text_kind)
        if self.link_in == "card" and not platform.card_holds_link:
            raise invalid("cannot be card, unless `like` names a kind whose card can hold a link by itself", "link_in")
        for name, account in self.mentions.items():
            if fault := platform.account_fault(account) if self.like else "needs `like`, to say whose account it is":
                raise invalid(fault, "mentions", name)
        return self

    @property
    def text_kind(self) -> str:
        return self.like or self.kind

    @property
    def names_account(self) -> bool:
        return False

    def renamed(self, session: Session, old: str) -> Moved:
        session.db.execute("UPDATE outbox_posts SET channel = %s WHERE channel = %s", [session.name, old])
        was = outbox_folder(session.folder) / old
        if (was / "images").is_dir():  # the database may have pruned some
            shutil.copytree(was / "images", was.with_name(session.name) / "images", dirs_exist_ok=True)
        shutil.rmtree(was, ignore_errors=True)
        return Moved(session.name, (was / "index.html").as_uri(), _write_pages(session).as_uri())

    def identify(self, session: Session) -> str:
        return session.name

    def send(self, session: Session, post: Delivery) -> Outcome:
        draft, root = post.draft, post.reply_to and _stored_key(session, post.reply_to.root)
        if post.reply_to and not root:
            return NotWritten("the post that it answers is no longer in the outbox", "fail")
        try:
            images = Jsonb([_described(session, image) for image in draft.images])
        except Blocked as blocked:
            return blocked.outcome
        session.db.execute(
            """INSERT INTO outbox_posts (key, channel, root, text, link, has_card, warning, images)
               VALUES (%s, %s, %s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING""",
            [post.key, session.name, root, draft.text, draft.link, draft.link_is_only_in_card, draft.warning, images],
        )
        return _show(session, post)

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        if _stored_words(session, post):
            return LookUp((_show(session, post),))
        return LookUp.safe_to_repeat()  # the key is the table's primary key

    def read(self, session: Session, post: Delivery, post_id: str) -> LivePost | None:
        words = _stored_words(session, post)
        return None if words is None else LivePost(words == (post.draft.text, post.draft.warning))

    def correct(self, session: Session, post: Delivery, post_id: str, corrected: Draft) -> None:
        query = "UPDATE outbox_posts SET text = %s, warning = %s, edited_at = now() WHERE key = %s"
        if not session.db.execute(query, [corrected.text, corrected.warning, post.key]).rowcount:
            raise Blocked.for_good("the post is no longer in the outbox")
        _show(session, post)

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        session.db.execute("DELETE FROM outbox_posts WHERE key = %s", [post.key])
        _show(session, post)


def _described(session: Session, image: PostImage) -> dict[str, Any]:
    stored = approved_image(session, image)
    file = {"file": image.digest + stored.extension, "media_type": stored.media_type}
    return file | image.model_dump(include={"width", "height", "alt"})


def _stored_key(session: Session, post_id: str) -> UUID | None:
    try:
        return session.db.first(UUID, "SELECT key FROM outbox_posts WHERE key = %s", [UUID(post_id)])
    except ValueError:  # an editor may have typed the id
        return None


def _stored_words(session: Session, post: Delivery) -> tuple[str, str | None] | None:
    query = "SELECT text, warning FROM outbox_posts WHERE key = %s"
    return session.db.first(tuple[str, str | None], query, [post.key])


def _show(session: Session, post: Delivery) -> Posted:
    return Posted(str(post.key), f"{_write_pages(session).as_uri()}#{post.key}")


def _write_pages(session: Session) -> Path:
    return write_pages(session.db, session.name, outbox_folder(session.folder) / session.name)
