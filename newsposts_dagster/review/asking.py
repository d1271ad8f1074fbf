"""Asks the editors: a review's clock starts only once they can see it."""

from collections.abc import Sequence

from newsposts_dagster.core.clock import spell
from newsposts_dagster.core.database import Db
from newsposts_dagster.review.lapse import Lapse, silences
from newsposts_dagster.review.settings import ReviewSettings


def start_clock(db: Db, settings: ReviewSettings, revision_ids: Sequence[int] | None = None) -> int:
    """For these reviews, or for all that have not been asked. The terms now in force are recorded with each."""
    with db.transaction():
        unasked = db.execute(
            """SELECT revision_id FROM reviews
               WHERE closed_at IS NULL AND asked_at IS NULL
                 AND (%(ids)s::bigint[] IS NULL OR revision_id = ANY(%(ids)s))
               ORDER BY revision_id FOR NO KEY UPDATE""",
            {"ids": None if revision_ids is None else list(revision_ids)},
        )
        ids = [row.revision_id for row in unasked]
        lapses = {each: silence.lapse(settings) for each, silence in silences(db, ids).items()}
        db.cursor().executemany(
            """WITH asked AS (UPDATE reviews SET asked_at = now(), deadline = %(deadline)s WHERE revision_id = %(id)s)
               INSERT INTO review_terms
               VALUES (%(id)s, %(window)s, %(max_age)s, %(lapse_on)s, %(grace)s, %(in_slack)s)""",
            [_terms(settings, each, lapses.get(each)) for each in ids],
        )
    return len(ids)


def _terms(settings: ReviewSettings, revision_id: int, lapse: Lapse | None) -> dict[str, object]:
    return {
        "id": revision_id,
        "deadline": lapse.at if lapse else settings.deadline(),
        "window": settings.review.timeout,
        "max_age": settings.max_age,
        "lapse_on": lapse.channels if lapse else [],
        "grace": lapse and lapse.grace,
        "in_slack": settings.slack is not None,
    }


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
