"""A review's clock starts only once editors can see it. At its deadline it times out, or lapses."""

from collections.abc import Sequence

from newsposts_dagster.core.database import Db
from newsposts_dagster.review.lapse import Lapse, silences
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.store.decisions import record_silence
from newsposts_dagster.store.items import load_item
from newsposts_dagster.store.needs import record_needs
from newsposts_dagster.store.reviews import Terms, start_clocks


def start_clock(db: Db, settings: ReviewSettings, revision_ids: Sequence[int] | None = None) -> int:
    """For these reviews, or for all that have not been asked. The terms now in force are recorded with each."""
    with db.transaction():
        ids = db.all(
            int,
            """SELECT revision_id FROM reviews
               WHERE closed_at IS NULL AND asked_at IS NULL
                 AND (%(ids)s::bigint[] IS NULL OR revision_id = ANY(%(ids)s))
               ORDER BY revision_id FOR NO KEY UPDATE""",
            {"ids": None if revision_ids is None else list(revision_ids)},
        )
        record_needs(db, settings.review.senior_for, ids)
        lapses = {each: silence.lapse(settings) for each, silence in silences(db, ids).items()}
        start_clocks(db, [_terms(settings, each, lapses.get(each)) for each in ids])
    return len(ids)


def _terms(settings: ReviewSettings, revision_id: int, lapse: Lapse | None) -> Terms:
    return Terms(
        revision_id,
        deadline=lapse.at if lapse else settings.deadline(),
        review_window=settings.review.timeout,
        max_age=settings.max_age,
        lapse_on=lapse.channels if lapse else [],
        grace=lapse.grace if lapse else None,
        in_slack=settings.slack is not None,
    )


def time_out(db: Db, settings: ReviewSettings, item_hash: str | None = None) -> int:
    """Close the reviews whose deadline has passed. One that would lapse stays open until Slack has been read."""
    overdue = """SELECT revision_id, item_hash FROM reviews
                 WHERE closed_at IS NULL AND deadline < now() AND item_hash = coalesce(%s, item_hash)"""
    closed = 0
    for revision_id, item in db.all(tuple[int, str], overdue, [item_hash]):
        with db.transaction():
            load_item(db, item, lock=True)
            record_needs(db, settings.review.senior_for, [revision_id])
            silence = silences(db, [revision_id]).get(revision_id)
            if not (silence and (lapse := silence.lapse(settings))):
                closed += record_silence(db, revision_id, [])
            elif silence.certain:
                closed += record_silence(db, revision_id, lapse.channels)
    return closed
