"""An editor settles a post that the dispatcher could not."""

from datetime import datetime
from typing import Literal

from newsposts_dagster.actions.access import Actor, Permission, action, require_need
from newsposts_dagster.actions.item_state import locked, post_as_seen, post_facts
from newsposts_dagster.actions.receipts import Done, Receipt
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.config import Config
from newsposts_dagster.core.database import Db
from newsposts_dagster.store import follow_ups, posts

Resolution = Posted | Literal["resend", "drop"]
STUCK = ("needs_person", "failed")


@action(Permission.APPROVE)
def resolve(
    db: Db,
    config: Config,
    actor: Actor,
    item_hash: str,
    channel: str,
    how: Resolution,
    seen_at: datetime | None = None,
    *,
    warned: bool = False,
) -> Receipt:
    """In a thread, this settles the first part that is stuck.

    `seen_at` is when the editor had the evidence in view, and `warned` that they know a resend can duplicate.
    """
    with locked(db, item_hash):
        thread = posts.thread_of(db, post_as_seen(db, item_hash, channel, seen_at, same_state=True))
        post = next((part for part in thread if part.state in STUCK), thread[0])
        facts = post_facts(post)
        if post.state not in STUCK:
            raise Refusal(RefusalCode.NOT_STUCK, **facts)
        if isinstance(how, Posted):
            if not how.id.strip():
                raise Refusal(RefusalCode.EMPTY_ID)
            if posts.owned_by_others(db, post, [how.id]):
                raise Refusal(RefusalCode.ID_TAKEN, id=how.id, **facts)
            posts.confirm_posted(db, post, actor.name, how)
            return Receipt(Done.RECORDED, facts)
        if how == "drop":
            posts.drop(db, post, actor.name)
            return Receipt(Done.DROPPED, facts)
        require_need(db, config, actor, post.revision_id, [channel], RefusalCode.POST_NEEDS_SENIOR)
        if channel not in config.channels:
            raise Refusal(RefusalCode.CHANNEL_REMOVED, **facts)
        if post.platform_post_id and not posts.is_gone(db, post):
            raise Refusal(RefusalCode.STILL_LIVE, id=post.platform_post_id, **facts)
        if follow_ups.replacement_of(db, thread[0]):
            raise Refusal(RefusalCode.HAS_REPLACEMENT, **facts)
        if post.part and not posts.may_reply(db, post):
            raise Refusal(RefusalCode.THREAD_ENDED, **facts)
        if any(later.attempt or later.doubted for later in thread[post.part + 1 :]):
            raise Refusal(RefusalCode.THREAD_BROKEN, **facts)
        if post.doubted and not warned:
            raise Refusal(RefusalCode.MAY_DUPLICATE)
        posts.resend(db, post, actor.name, actor.role)
        return Receipt(Done.RESENT_IN_DOUBT if post.doubted else Done.RESENT, facts)
