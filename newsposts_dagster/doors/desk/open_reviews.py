"""The stories that wait for a decision, and one of them laid out for deciding."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from newsposts_dagster.core.database import Db
from newsposts_dagster.doors.desk.pages import Visit
from newsposts_dagster.doors.desk.previews import Preview, edits_in, preview
from newsposts_dagster.review.view import Review, load_reviews
from newsposts_dagster.store.revisions import load_revision

MOST_LISTED = 100

_OPEN = "r.closed_at IS NULL AND (r.deadline IS NULL OR r.deadline >= now())"


def waiting(db: Db) -> list[Any]:
    """Best first, and possible duplicates last. Each row's `total` also counts those that are not listed."""
    return db.execute(
        f"""SELECT w.*, jsonb_path_exists(v.content, '$.*.findings[*]') AS has_findings,
                   (SELECT file_name FROM clips c WHERE c.item_hash = w.item_hash)
            FROM (SELECT r.revision_id, i.item_hash, i.title, i.source, i.fresh_from, i.duplicate_of,
                         (SELECT score FROM scores s WHERE s.item_hash = i.item_hash), count(*) OVER () AS total
                  FROM reviews r JOIN items i ON i.item_hash = r.item_hash WHERE {_OPEN}
                  ORDER BY duplicate_of IS NOT NULL, score DESC, r.revision_id LIMIT %s) AS w
            JOIN revisions v ON v.id = w.revision_id ORDER BY duplicate_of IS NOT NULL, score DESC, revision_id""",
        [MOST_LISTED],
    ).fetchall()


@dataclass(frozen=True)
class Sheet:
    review: Review
    paragraphs: list[str]  # of the source, each once: an article often repeats its title and summary
    previews: list[Preview]
    timing: dict[str, str]
    typed: Mapping[str, str]  # the form, when it comes back to the editor


def open_sheet(visit: Visit, item_hash: str) -> Sheet | None:
    """What was typed is kept only on the revision that it was typed into."""
    db, config = visit.db, visit.config
    row = db.execute(f"SELECT revision_id FROM reviews r WHERE item_hash = %s AND {_OPEN}", [item_hash]).fetchone()
    if row is None:
        return None
    [review], revision = load_reviews(db, [row.revision_id]), load_revision(db, row.revision_id)
    typed = visit.form if visit.form.get("revision") == str(revision.id) else {}
    previews = [preview(config, revision, name, edits_in(typed, revision)) for name in revision.drafts]
    timing = review.timing(db, config)
    lines = dict.fromkeys(line.strip() for line in revision.source_text.splitlines())
    return Sheet(review, [line for line in lines if line not in ("", review.title)], previews, timing, typed)
