"""What an editor needs in view to settle a post that the dispatcher could not."""

from datetime import datetime
from typing import NamedTuple

from newsposts_dagster.clients.slack.blocks import Block, button, line, rich, verbatim, words
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import shorten
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.view import PostStatus

STUCK = ("needs_person", "failed")
CAN_DUPLICATE = "An earlier send may have worked, so sending again can post a duplicate."
MOST_EVENTS = 8


class StuckPost(NamedTuple):
    id: int
    item_hash: str
    channel: str
    state: str
    doubted: bool
    error: str | None
    final_text: str
    title: str
    part: int  # 0 unless it is a reply

    @property
    def place(self) -> str:
        return f"{self.channel}, reply {self.part}" if self.part else self.channel


_SELECT = """SELECT p.id, item_hash, channel, state, doubted, error, final_text, i.title, part
             FROM post_parts p JOIN items i USING (item_hash)"""


def load_post(db: Db, post_id: int) -> StuckPost | None:
    return db.first(StuckPost, f"{_SELECT} WHERE p.id = %s", [post_id])


def first_stuck(db: Db, post: StuckPost) -> StuckPost:
    """The part of its thread that settling acts on, so the one whose evidence must be in view."""
    query = f"{_SELECT} WHERE item_hash = %s AND channel = %s AND state::text = ANY(%s) ORDER BY part LIMIT 1"
    return db.first(StuckPost, query, [post.item_hash, post.channel, list(STUCK)]) or post


def settle_button(post: StuckPost | PostStatus) -> Block:
    return button(f"Settle {post.channel}…", f"settle {post.id}", f"{post.id} {post.item_hash}")


def evidence(db: Db, settings: ReviewSettings, post: StuckPost) -> Block:
    events = db.all(
        tuple[datetime, int, str],
        """SELECT at, attempt, concat_ws(' · ', replace(event, '_', ' '), platform_post_id, nullif(detail, ''))
           FROM publish_attempts WHERE post_id = %s ORDER BY id DESC LIMIT %s""",
        [post.id, MOST_EVENTS],
    )
    lines = [
        line(words(f"{shorten(post.title, 150)}: {post.state.replace('_', ' ')} on {post.place}", bold=True)),
        line(words(shorten(post.error or "No reason was recorded.", 500))),
        verbatim(shorten(post.final_text, 1000)),
    ]
    for at, attempt, what in reversed(events):
        lines.append(line(words(shorten(f"{settings.local(at)} · try {attempt} · {what}", 250))))
    if post.doubted:
        lines.append(line(words(f"⚠ {CAN_DUPLICATE} Look at the account first.", bold=True)))
    return rich(*lines)


def how_to_settle(db: Db, post: StuckPost) -> Block:
    if (first := first_stuck(db, post)).id != post.id:
        earlier = f"reply {first.part}" if first.part else "the first post"
        return rich(line(words(f"A thread is settled in order, and {earlier} of this one is stuck too.")))
    start = f"resolve {post.item_hash[:8]} {post.channel}"
    resend = "resend anyway" if post.doubted else "resend"
    choices = f"“{start} posted ID”, “{start} {resend}” or “{start} drop”"
    return rich(line(words(f"To settle it, write in the review channel: {choices}.")))
