"""Looks on the platform before sending a post that may be there already."""

from dataclasses import replace
from datetime import datetime

from newsposts_dagster.channels.outcomes import LookUp
from newsposts_dagster.core import copies
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import scalar
from newsposts_dagster.publishing import ledger
from newsposts_dagster.publishing.ledger import Post
from newsposts_dagster.publishing.reconcile import keep_evidence, look_up, search
from newsposts_dagster.publishing.sending import Line

HEAD_OF_QUEUE = 5  # another copy would have sent these first, so the rest of a long queue needs no look


def already_posted(line: Line, post: Post) -> bool:
    """Adopts the post if it is found. A search that fails stops nothing, since some tokens cannot read."""
    if post.doubted:  # an editor's resend
        seen = search(line, post)
        if found := isinstance(seen, LookUp) and seen.matches:
            ledger.adopt(line.db, post.id, found[0])
        return bool(found)
    if (exposure := _exposure(line, post)) is None:
        return False
    since, expected = exposure
    seen = look_up(line, replace(post, first_sent_at=since))
    if not isinstance(seen, LookUp):
        return False
    db, gone = line.db, "SELECT is_gone(%s, %s)"  # a search can lag behind a deletion
    seen = replace(seen, matches=tuple(match for match in seen.matches if not scalar(db, gone, [post.id, match.id])))
    if not (seen.matches or (seen.own_conflict and post.attempt == 0)):
        return False
    with db.transaction():
        keep_evidence(db, post, seen)
        if seen.matches:
            ledger.adopt(db, post.id, seen.matches[0])
        else:
            doubt = {"doubted": True, "first_sent_at": since, "sent_at": now(), "attempt_deadline": now()}
            ledger.hand_over(db, post, "needs_person", f"it was sent before: {seen.conflict}", **doubt)
        if not expected and post.attempt == 0:  # an attempt of its own can have left a draft that counts as sent
            copies.hold(db, "unknown_post", f"post {post.name} was on the platform before it had sent it")
    return True


def _exposure(line: Line, post: Post) -> tuple[datetime, bool] | None:
    """Since when another copy could have sent it, and whether a restore explains that. None if none could."""
    row = line.db.execute(
        """SELECT greatest(least(i.published_at, i.first_seen_at), (SELECT min(at) FROM newsposts_migrations)) AS known,
                  u.down_from, may_predate_restore(i.item_hash) AS restored
           FROM publish_log p JOIN items i USING (item_hash) JOIN decisions d ON d.id = p.decision_id, last_use u
           WHERE p.id = %(id)s
             AND (least(i.published_at, i.first_seen_at) < u.down_until OR may_predate_restore(i.item_hash))
             AND (d.decided_at > u.down_until OR NOT EXISTS (
                 SELECT FROM publish_log WHERE channel = p.channel AND sent_at > u.down_until OFFSET %(head)s - 1))""",
        {"id": post.id, "head": HEAD_OF_QUEUE},
    ).fetchone()
    if row is None:
        return None
    # Where each post that is returned costs money, the search keeps to the downtime, which should hold none.
    narrow = line.channel.reads_cost_money and row.down_from and not row.restored
    return (max(row.known, row.down_from) if narrow else row.known), row.restored
