"""Searches the platform before sending a post that may be there already: after a resend, a restore or downtime."""

from dataclasses import replace
from datetime import datetime, timedelta

from newsposts_dagster.channels.outcomes import LookUp, NotWritten
from newsposts_dagster.core.clock import backoff, now
from newsposts_dagster.core.database import Db
from newsposts_dagster.publishing.reconcile import keep_evidence, look_up, search
from newsposts_dagster.publishing.resend_rules import FAILED_LOOKS
from newsposts_dagster.publishing.sending import ChannelWorker
from newsposts_dagster.store import copies, posts
from newsposts_dagster.store.post_reasons import PostCode
from newsposts_dagster.store.posts import Post

HEAD_OF_QUEUE = 5  # another copy would have sent these first, so the rest of a long queue needs no look


def already_posted(worker: ChannelWorker, post: Post) -> bool:
    """Whether not to send it now. One that is found is adopted.

    A search that fails holds up only a story from before a restore. After mere downtime there is no sign of a copy.
    """
    db = worker.db
    restored = bool(db.first(bool, "SELECT may_predate_restore(%s)", [post.item_hash]))
    if post.doubted:  # a resend by an editor, who has accepted the risk
        seen = search(worker, post)
        if isinstance(seen, NotWritten):
            return restored and _is_temporary(seen) and _look_again(db, post, seen)
        if seen.matches:
            posts.adopt(db, post.id, seen.matches[0])
        return bool(seen.matches)
    restored = restored and not post.part  # a reply that another copy may have sent is in doubt already
    if restored and _wait_for_late_posts(worker, post):
        return True
    if (since := _maybe_sent_since(worker, post, restored=restored)) is None:
        return False
    seen = look_up(worker, replace(post, first_sent_at=since))
    if isinstance(seen, LookUp):
        return _accept_match(db, post, seen, since, expected=restored)
    if not restored:
        return False
    keep_evidence(db, post, seen)
    if not (_is_temporary(seen) and _look_again(db, post, seen)):
        posts.ask_person_in_doubt(db, post, PostCode.RESTORED_UNSEARCHED.reason(seen.reason), since)
    return True


def _wait_for_late_posts(worker: ChannelWorker, post: Post) -> bool:
    """A request made just before the restore can still land, so until then an empty search shows nothing."""
    channel = worker.channel
    settled_at = worker.db.one(datetime, "SELECT restored_at FROM install") + channel.timeout + channel.settle
    if waits := now() < settled_at:
        reason = PostCode.AWAITING_SEARCH.reason("a post from before the restore may still land")
        posts.postpone(worker.db, post, settled_at, reason)
    return waits


def _is_temporary(failure: NotWritten) -> bool:
    return failure.then in ("retry", "wait")


def _look_again(db: Db, post: Post, failure: NotWritten) -> bool:
    """False once it has had all its looks."""
    looks = post.looks + 1 if post.retry_at else 1
    if looks >= FAILED_LOOKS:
        return False
    at = failure.until or now() + backoff(looks, timedelta(seconds=10))
    posts.search_again(db, post, at, looks, PostCode.AWAITING_SEARCH.reason(failure.reason))
    return True


def _accept_match(db: Db, post: Post, seen: LookUp, since: datetime, *, expected: bool) -> bool:
    # A search can lag behind a deletion.
    seen = replace(seen, matches=tuple(match for match in seen.matches if not posts.is_gone(db, post, match.id)))
    untried = post.attempt == 0  # otherwise what is there may be left from an attempt of its own
    if not (seen.matches or (seen.own_conflict and untried)):
        return False
    with db.transaction():
        keep_evidence(db, post, seen)
        if seen.matches:
            posts.adopt(db, post.id, seen.matches[0])
        else:
            posts.ask_person_in_doubt(db, post, PostCode.SENT_BEFORE.reason(seen.conflict), since)
        if untried and not expected:
            copies.hold(db, "unknown_post", f"post {post.name} was on the platform before it had sent it")
    return True


def _maybe_sent_since(worker: ChannelWorker, post: Post, *, restored: bool) -> datetime | None:
    """Since when another copy could have sent it. None if none could."""
    row = worker.db.first(
        tuple[datetime, datetime | None],
        """SELECT greatest(least(i.published_at, i.first_seen_at), (SELECT min(at) FROM newsposts_migrations)) AS known,
                  u.down_from
           FROM post_parts p JOIN items i USING (item_hash) JOIN decisions d ON d.id = p.decision_id, last_use u
           WHERE p.id = %(id)s AND (%(restored)s OR least(i.published_at, i.first_seen_at) < u.down_until AND (
               d.decided_at > u.down_until OR NOT EXISTS (
                   SELECT FROM publish_log WHERE channel = p.channel AND sent_at > u.down_until
                   OFFSET %(head)s - 1)))""",
        {"id": post.id, "restored": restored, "head": HEAD_OF_QUEUE},
    )
    if row is None:
        return None
    known, down_from = row
    # Where each post that is returned costs money, the search keeps to the downtime, which should hold none.
    return max(known, down_from) if down_from and worker.channel.reads_cost_money and not restored else known
