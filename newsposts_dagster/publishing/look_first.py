"""Looks on the platform before sending a post that may be there already."""

from dataclasses import replace
from datetime import datetime, timedelta

from newsposts_dagster.channels.outcomes import LookUp, NotWritten
from newsposts_dagster.core.clock import backoff, now
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.text import explain
from newsposts_dagster.publishing.reconcile import keep_evidence, look_up, search
from newsposts_dagster.publishing.sending import Line
from newsposts_dagster.publishing.verdicts import FAILED_LOOKS
from newsposts_dagster.store import copies, posts
from newsposts_dagster.store.posts import Post

HEAD_OF_QUEUE = 5  # another copy would have sent these first, so the rest of a long queue needs no look


def already_posted(line: Line, post: Post) -> bool:
    """Whether not to send it now. One that is found is adopted.

    A search that fails holds up only a story from before a restore. After mere downtime there is no sign of a copy.
    """
    db = line.db
    restored = bool(scalar(db, "SELECT may_predate_restore(%s)", [post.item_hash]))
    if post.doubted:  # an editor's resend, who has accepted the risk
        seen = search(line, post)
        if isinstance(seen, NotWritten):
            return restored and _is_passing(seen) and _look_again(db, post, seen)
        if seen.matches:
            posts.adopt(db, post.id, seen.matches[0])
        return bool(seen.matches)
    if (since := _exposed_since(line, post, restored=restored)) is None:
        return False
    seen = look_up(line, replace(post, first_sent_at=since))
    if isinstance(seen, LookUp):
        return _accept_sighting(db, post, seen, since, expected=restored)
    if not (restored and _is_passing(seen)):
        return False
    keep_evidence(db, post, seen)
    if not _look_again(db, post, seen):
        _hand_over(db, post, since, f"it may have been posted before the restore, and the search fails: {seen.reason}")
    return True


def _is_passing(failure: NotWritten) -> bool:
    """Unlike that of a token which may not read."""
    return failure.then in ("retry", "wait")


def _look_again(db: Db, post: Post, failure: NotWritten) -> bool:
    """False once it has had all its looks."""
    looks = post.looks + 1 if post.retry_at else 1
    if looks >= FAILED_LOOKS:
        return False
    error = explain(f"it waits until the platform can be searched for it: {failure.reason}")
    posts.move(
        db, post, looks=looks, retry_at=failure.until or now() + backoff(looks, timedelta(seconds=10)), error=error
    )
    return True


def _accept_sighting(db: Db, post: Post, seen: LookUp, since: datetime, *, expected: bool) -> bool:
    gone = "SELECT is_gone(%s, %s)"  # a search can lag behind a deletion
    seen = replace(seen, matches=tuple(match for match in seen.matches if not scalar(db, gone, [post.id, match.id])))
    untried = post.attempt == 0  # otherwise what is there may be left from an attempt of its own
    if not (seen.matches or (seen.own_conflict and untried)):
        return False
    with db.transaction():
        keep_evidence(db, post, seen)
        if seen.matches:
            posts.adopt(db, post.id, seen.matches[0])
        else:
            _hand_over(db, post, since, f"it was sent before: {seen.conflict}")
        if untried and not expected:
            copies.hold(db, "unknown_post", f"post {post.name} was on the platform before it had sent it")
    return True


def _hand_over(db: Db, post: Post, since: datetime, reason: str) -> None:
    doubt = {"doubted": True, "first_sent_at": since, "sent_at": now(), "attempt_deadline": now()}
    posts.hand_over(db, post, "needs_person", reason, **doubt)


def _exposed_since(line: Line, post: Post, *, restored: bool) -> datetime | None:
    """Since when another copy could have sent it. None if none could."""
    row = line.db.execute(
        """SELECT greatest(least(i.published_at, i.first_seen_at), (SELECT min(at) FROM newsposts_migrations)) AS known,
                  u.down_from
           FROM publish_log p JOIN items i USING (item_hash) JOIN decisions d ON d.id = p.decision_id, last_use u
           WHERE p.id = %(id)s AND (%(restored)s OR least(i.published_at, i.first_seen_at) < u.down_until AND (
               d.decided_at > u.down_until OR NOT EXISTS (
                   SELECT FROM publish_log WHERE channel = p.channel AND sent_at > u.down_until
                   OFFSET %(head)s - 1)))""",
        {"id": post.id, "restored": restored, "head": HEAD_OF_QUEUE},
    ).fetchone()
    if row is None:
        return None
    # Where each post that is returned costs money, the search keeps to the downtime, which should hold none.
    narrow = line.channel.reads_cost_money and row.down_from and not restored
    since: datetime = max(row.known, row.down_from) if narrow else row.known
    return since
