"""The outbox: posts go to a local Atom feed and a page with share links. It needs no account."""

import functools
import shutil
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from uuid import UUID

from pydantic import Field, field_validator

from newsposts_dagster.channels.base import Channel, Delivery, Moved, Session
from newsposts_dagster.channels.kinds import channel_class
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, Outcome, Posted
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.files import write_atomically
from newsposts_dagster.core.settings import Duration

if TYPE_CHECKING:
    from jinja2 import Environment

POSTS_SHOWN = 200


class OutboxPost(NamedTuple):
    key: UUID
    text: str
    link: str | None
    posted_at: datetime
    edited_at: datetime | None


@functools.cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader

    return Environment(loader=PackageLoader("newsposts_dagster.channels.platforms.outbox"), autoescape=True)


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
    cannot_correct = None
    cannot_retract = None
    cannot_read = None

    @field_validator("like")
    @classmethod
    def _known_kind(cls, kind: str) -> str:
        if channel_class(kind).faults("News"):
            raise ValueError(f"an outbox takes short posts, and {kind} takes none")
        return kind

    @property
    def text_kind(self) -> str:
        return self.like or self.kind

    @property
    def names_account(self) -> bool:
        return False

    def renamed(self, session: Session, old: str) -> Moved:
        session.db.execute("UPDATE outbox_posts SET channel = %s WHERE channel = %s", [session.name, old])
        shutil.rmtree(was := outbox_folder(session.folder) / old, ignore_errors=True)
        return Moved(session.name, (was / "index.html").as_uri(), _write_pages(session).as_uri())

    def identify(self, session: Session) -> str:
        return session.name

    def send(self, session: Session, post: Delivery) -> Outcome:
        session.db.execute(
            "INSERT INTO outbox_posts (key, channel, text, link) VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING",
            [post.key, session.name, post.draft.text, post.draft.link],
        )
        return _show(session, post)

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        if _stored_text(session, post) is not None:
            return LookUp((_show(session, post),))
        return LookUp.safe_to_repeat()  # the key is the table's primary key

    def read(self, session: Session, post: Delivery, post_id: str) -> LivePost | None:
        text = _stored_text(session, post)
        return None if text is None else LivePost(text == post.draft.text)

    def correct(self, session: Session, post: Delivery, post_id: str, corrected: Draft) -> None:
        query = "UPDATE outbox_posts SET text = %s, edited_at = now() WHERE key = %s"
        if not session.db.execute(query, [corrected.text, post.key]).rowcount:
            raise Blocked.for_good("the post is no longer in the outbox")
        _show(session, post)

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        session.db.execute("DELETE FROM outbox_posts WHERE key = %s", [post.key])
        _show(session, post)


def _stored_text(session: Session, post: Delivery) -> str | None:
    return session.db.first(str, "SELECT text FROM outbox_posts WHERE key = %s", [post.key])


def _show(session: Session, post: Delivery) -> Posted:
    return Posted(str(post.key), f"{_write_pages(session).as_uri()}#{post.key}")


def _write_pages(session: Session) -> Path:
    """Write the feed and the page afresh from the database."""
    folder = outbox_folder(session.folder) / session.name
    query = """SELECT key, text, link, posted_at, edited_at FROM outbox_posts
               WHERE channel = %s ORDER BY posted_at DESC LIMIT %s"""
    posts = session.db.all(OutboxPost, query, [session.name, POSTS_SHOWN])
    for name in ("feed.xml", "index.html"):
        page = _templates().get_template(name).render(channel=session.name, posts=posts, updated=now())
        write_atomically(folder / name, page.encode())
    return folder / "index.html"
