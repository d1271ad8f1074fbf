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


def load_post(db: Db, post_id: int) -> StuckPost | None:
    query = """SELECT p.id, item_hash, channel, state, doubted, error, final_text, i.title
               FROM publish_log p JOIN items i USING (item_hash) WHERE p.id = %s"""
    return db.first(StuckPost, query, [post_id])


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
        line(words(f"{shorten(post.title, 150)}: {post.state.replace('_', ' ')} on {post.channel}", bold=True)),
        line(words(shorten(post.error or "No reason was recorded.", 500))),
        verbatim(shorten(post.final_text, 1000)),
    ]
    for at, attempt, what in reversed(events):
        lines.append(line(words(shorten(f"{settings.local(at)} · try {attempt} · {what}", 250))))
    if post.doubted:
        lines.append(line(words(f"⚠ {CAN_DUPLICATE} Look at the account first.", bold=True)))
    return rich(*lines)


def how_to_settle(post: StuckPost) -> Block:
    start = f"resolve {post.item_hash[:8]} {post.channel}"
    resend = "resend anyway" if post.doubted else "resend"
    choices = f"“{start} posted ID”, “{start} {resend}” or “{start} drop”"
    return rich(line(words(f"To settle it, write in the review channel: {choices}.")))
