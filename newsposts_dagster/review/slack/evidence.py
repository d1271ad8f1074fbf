"""What an editor needs in view to settle a post that the dispatcher could not."""

from typing import Any

from newsposts_dagster.clients.slack.blocks import Block, button, line, rich, verbatim, words
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import shorten
from newsposts_dagster.review.settings import ReviewSettings

STUCK = ("needs_person", "failed")
CAN_DUPLICATE = "An earlier send may have worked, so sending again can post a duplicate."
MOST_EVENTS = 8


def load_post(db: Db, post_id: int) -> Any:
    query = "SELECT p.*, i.title FROM publish_log p JOIN items i USING (item_hash) WHERE p.id = %s"
    return db.execute(query, [post_id]).fetchone()


def settle_button(post: Any) -> Block:
    return button(f"Settle {post.channel}…", f"settle {post.id}", f"{post.id} {post.item_hash}")


def evidence(db: Db, settings: ReviewSettings, post: Any) -> Block:
    events = db.execute(
        "SELECT * FROM publish_attempts WHERE post_id = %s ORDER BY id DESC LIMIT %s", [post.id, MOST_EVENTS]
    ).fetchall()
    lines = [
        line(words(f"{shorten(post.title, 150)}: {post.state.replace('_', ' ')} on {post.channel}", bold=True)),
        line(words(shorten(post.error or "No reason was recorded.", 500))),
        verbatim(shorten(post.final_text, 1000)),
    ]
    for event in reversed(events):
        what = filter(None, (event.event.replace("_", " "), event.platform_post_id, event.detail))
        lines.append(
            line(words(shorten(f"{settings.local(event.at)} · try {event.attempt} · {' · '.join(what)}", 250)))
        )
    if post.doubted:
        lines.append(line(words(f"⚠ {CAN_DUPLICATE} Look at the account first.", bold=True)))
    return rich(*lines)


def how_to_settle(post: Any) -> Block:
    start = f"resolve {post.item_hash[:8]} {post.channel}"
    resend = "resend anyway" if post.doubted else "resend"
    choices = f"“{start} posted ID”, “{start} {resend}” or “{start} drop”"
    return rich(line(words(f"To settle it, write in the review channel: {choices}.")))
