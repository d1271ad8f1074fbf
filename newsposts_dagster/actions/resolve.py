"""An editor settles a post that the dispatcher could not."""

from typing import Any, Literal

import psycopg

from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.store import posts
from newsposts_dagster.store.alerts import clear_alert
from newsposts_dagster.store.posts import Post


def _withdraw(db: Db, post: Post, *kinds: str) -> None:
    db.execute(
        """UPDATE post_requests SET state = 'withdrawn'
           WHERE post_id = %s AND kind = ANY(%s) AND (kind = 'retract' OR state <> 'done')""",
        [post.id, list(kinds)],
    )


def resolve(
    db: Db,
    settings: ChannelSettings,
    editor: str,
    item_hash: str,
    channel: str,
    action: Posted | Literal["resend", "drop"],
) -> Post:
    """Returns the post as it was. A resend of one that is `doubted` can duplicate, and the door must say so."""
    settings.require_editor(editor)
    if isinstance(action, Posted) and not action.id.strip():
        raise Refused("the post's id is empty; copy it from the platform")
    with db.transaction():
        found = posts.select_posts(db, "item_hash = %s AND channel = %s FOR NO KEY UPDATE", [item_hash, channel])
        if not found:
            raise Refused(f'{item_hash[:8]} has no post on "{channel}"; see newsposts posts')
        [post] = found
        if post.state not in ("needs_person", "failed"):
            raise Refused(f"post {post.name} is {post.state}; only one that is needs_person or failed is resolved")
        if action == "resend" and channel not in settings.channels:
            raise Refused(f'channel "{channel}" is no longer in the config; put it back, or drop the post')
        gone = posts.is_gone(db, post)
        if action == "resend" and post.platform_post_id and not gone:
            raise Refused(
                f"post {post.name} is still live, so a resend would double it; accept it as it is with "
                f"--posted {post.platform_post_id}, or use newsposts correct or newsposts retract"
            )
        unpublished: dict[str, Any] = {}
        if gone:
            unpublished = dict.fromkeys(("platform_post_id", "url", "published_at"))
            unpublished["handle"] = post.handle if post.doubted else {}
        action_id = scalar(
            db,
            "INSERT INTO post_actions (post_id, action, editor) VALUES (%s, %s, %s) RETURNING id",
            [post.id, "posted" if isinstance(action, Posted) else action, editor],
        )
        if isinstance(action, Posted):
            try:
                posts.adopt(db, post.id, action, action_id=action_id)
            except psycopg.errors.UniqueViolation:
                raise Refused(f'{action.id} already belongs to another post on "{channel}"') from None
        elif action == "drop":
            posts.move(db, post, state="dropped", error=f"dropped by {editor}", action_id=action_id, **unpublished)
            _withdraw(db, post, "correct", "complete")
        else:
            _withdraw(db, post, "retract")
            at = max(post.wanted_at, now())  # a chosen time that is still ahead stands
            times = dict.fromkeys(("fresh_from", "wanted_at", "due_at"), at) | {"retry_at": None} | unpublished
            posts.move(db, post, state="scheduled", error=None, failures=0, action_id=action_id, **times)
        clear_alert(db, f"post {post.id}")
    return post
