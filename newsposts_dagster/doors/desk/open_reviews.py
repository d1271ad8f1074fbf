"""A story that waits for a decision, laid out for deciding."""

from collections.abc import Mapping
from dataclasses import dataclass

from newsposts_dagster.doors.desk.pages import Visit
from newsposts_dagster.doors.desk.previews import Preview, edits_in, preview
from newsposts_dagster.reports.story import open_revision
from newsposts_dagster.review.view import Review, load_reviews
from newsposts_dagster.store.revisions import load_revision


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
    if (revision_id := open_revision(db, item_hash)) is None:
        return None
    [review], revision = load_reviews(db, [revision_id]), load_revision(db, revision_id)
    typed = visit.form if visit.form.get("revision") == str(revision.id) else {}
    previews = [preview(config, revision, name, edits_in(typed, revision)) for name in revision.drafts]
    timing = review.timing(db, config)
    lines = dict.fromkeys(line.strip() for line in revision.source_text.splitlines())
    return Sheet(review, [line for line in lines if line not in ("", review.title)], previews, timing, typed)
