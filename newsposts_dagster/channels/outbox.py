"""The outbox: posts go to a local Atom feed and a page with share links. It needs no account."""

import functools
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, field_validator

from newsposts_dagster.channels.base import Channel, Delivery, Session
from newsposts_dagster.channels.kinds import channel_class
from newsposts_dagster.channels.outcomes import LookUp, Outcome, Posted
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import scalar
from newsposts_dagster.core.files import write_whole
from newsposts_dagster.core.settings import Duration

if TYPE_CHECKING:
    from jinja2 import Environment

POSTS_SHOWN = 200


@functools.cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader

    return Environment(loader=PackageLoader("newsposts_dagster.channels"), autoescape=True)


def outbox_folder(data: Path) -> Path:
    return data / "outbox"


class Outbox(Channel):
    like: str | None = Field(None, description="The kind whose text rules apply.")
    min_gap: Duration = timedelta(0)
    settle: Duration = timedelta(0)

    limit: ClassVar[int] = 5000
    limit_varies: ClassVar[bool] = True

    @field_validator("like")
    @classmethod
    def _known_kind(cls, kind: str) -> str:
        channel_class(kind)
        return kind

    @property
    def text_kind(self) -> str:
        return self.like or self.kind

    def identify(self, session: Session) -> str:
        return session.name

    def send(self, session: Session, post: Delivery) -> Outcome:
        session.db.execute(
            "INSERT INTO outbox_posts (key, channel, text, link) VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING",
            [post.key, session.name, post.draft.text, post.draft.link],
        )
        return _show(session, post)

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        if scalar(session.db, "SELECT true FROM outbox_posts WHERE key = %s", [post.key]):
            return LookUp((_show(session, post),))
        return LookUp(repeat_until=now() + timedelta(days=1))  # the key is the table's primary key


def _show(session: Session, post: Delivery) -> Posted:
    """Write the feed and the page afresh from the database."""
    folder = outbox_folder(session.folder) / session.name
    posts = session.db.execute(
        "SELECT * FROM outbox_posts WHERE channel = %s ORDER BY posted_at DESC LIMIT %s", [session.name, POSTS_SHOWN]
    ).fetchall()
    for name in ("feed.xml", "index.html"):
        page = _templates().get_template(name).render(channel=session.name, posts=posts, updated=now())
        write_whole(folder / name, page.encode())
    return Posted(str(post.key), f"{(folder / 'index.html').as_uri()}#{post.key}")
