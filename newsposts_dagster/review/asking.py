"""Asks the editors: a review's clock starts only once they can see it."""

from collections.abc import Sequence

from newsposts_dagster.core.clock import spell
from newsposts_dagster.core.database import Db
from newsposts_dagster.review.settings import ReviewSettings


def start_clock(db: Db, settings: ReviewSettings, revision_ids: Sequence[int] | None = None) -> int:
    """For these reviews, or for all that have not been asked."""
    return db.execute(
        """UPDATE reviews SET asked_at = now(), deadline = %(deadline)s
           WHERE revision_id IN (
               SELECT revision_id FROM reviews
               WHERE closed_at IS NULL AND asked_at IS NULL
                 AND (%(ids)s::bigint[] IS NULL OR revision_id = ANY(%(ids)s))
               ORDER BY revision_id FOR NO KEY UPDATE)""",
        {"deadline": settings.deadline(), "ids": None if revision_ids is None else list(revision_ids)},
    ).rowcount


def retire_unasked(db: Db, settings: ReviewSettings) -> None:
    """A story that grew old while its card could not be sent gets no card."""
    with db.transaction():
        stale = db.execute(
            """UPDATE items SET status = 'stale', reason = %s
               WHERE item_hash IN (
                   SELECT i.item_hash FROM reviews r JOIN items i USING (revision_id)
                   WHERE r.closed_at IS NULL AND r.asked_at IS NULL AND i.fresh_from < now() - %s
                     AND i.status = 'pending_approval'
                   FOR NO KEY UPDATE OF i SKIP LOCKED)
               RETURNING item_hash""",
            [f"passed max_age ({spell(settings.max_age)}) before an editor could be asked", settings.max_age],
        ).fetchall()
        for item in stale:
            db.execute("SELECT close_review(%s, 'stale')", [item.item_hash])
