"""Holds a post that replaces a retracted one until that one is gone from the platform."""

from collections.abc import Callable
from datetime import timedelta

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.store import follow_ups, posts, requests
from newsposts_dagster.store.post_reasons import PostCode
from newsposts_dagster.store.posts import Post

RECHECK = timedelta(minutes=1)


def hold_for_replaced(db: Db, post: Post, is_shown: Callable[[Post], bool]) -> bool:
    """Returns whether the post must not go out now. `is_shown` asks the platform about a part that was deleted."""
    if post.part or not (replaced := follow_ups.replaced_by(db, post.item_hash)):
        return False
    retractions = {part.id: requests.retraction_state(db, part) for part in replaced}
    if "failed" in retractions.values():
        posts.ask_person(db, post, PostCode.REPLACED_IS_LIVE.reason())
        return True
    unverified = (part for part in replaced if part.platform_post_id and retractions[part.id] == "verifying")
    if follow_ups.replaced_is_gone(db, post.item_hash) and not any(map(is_shown, unverified)):
        return False
    posts.postpone(db, post, now() + RECHECK, PostCode.AWAITING_RETRACTION.reason())
    return True
