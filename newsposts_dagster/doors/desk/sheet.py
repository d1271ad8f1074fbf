"""A story laid out for deciding."""

from collections.abc import Mapping
from dataclasses import dataclass

from newsposts_dagster.content.post_parts import Edit
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.doors.desk.pages import Visit
from newsposts_dagster.doors.desk.parts_form import Parts, typed_edit
from newsposts_dagster.doors.desk.previews import Count, Preview, preview, typed_counts
from newsposts_dagster.reports.story import open_revision
from newsposts_dagster.review.view import Review, load_reviews
from newsposts_dagster.store.follow_ups import first_item
from newsposts_dagster.store.items import load_item
from newsposts_dagster.store.revisions import Revision, load_revision, load_revisions


def edits_in(visit: Visit, revision: Revision) -> dict[str, Edit]:
    """For each channel whose draft the form changes."""
    typed = {name: typed_edit(visit, draft, name) for name, draft in revision.drafts.items()}
    return {name: edit for name, edit in typed.items() if edit != Edit()}


def shown_revision(visit: Visit, item_hash: str) -> Revision:
    """The revision that the editor's form was made from."""
    given = visit.number("revision")
    for revision in load_revisions(visit.db, [given] if given else []).values():
        if revision.item_hash == item_hash:
            return revision
    raise Refused("the form names no draft of this story; reload the page")


@dataclass(frozen=True)
class Sheet:
    review: Review
    paragraphs: list[str]  # of the source, each once: an article often repeats its title and summary
    previews: list[Preview]
    parts: dict[str, Parts]  # what each channel's editor holds
    timing: dict[str, str]
    typed: Mapping[str, str]  # the form, when it comes back to the editor
    can_redraft: bool
    shows_source: bool
    follows: str | None  # the story's first item, if this is a later one

    @property
    def has_own_times(self) -> bool:
        return any(self.typed.get(f"at:{name}") for name in self.parts)

    def counts(self, shown: Preview) -> list[list[Count]]:
        return typed_counts(self.parts[shown.channel], [shown])


def open_sheet(visit: Visit, item_hash: str) -> Sheet | None:
    """What was typed is kept only on the revision that it was typed into."""
    db, config = visit.db, visit.config
    if (revision_id := open_revision(db, item_hash)) is None:
        return None
    [review], revision = load_reviews(db, [revision_id]), load_revision(db, revision_id)
    typed = visit.form if visit.form.get("revision") == str(revision.id) else {}
    edits, first = edits_in(visit, revision) if typed else {}, first_item(db, item_hash)
    lines = dict.fromkeys(line.strip() for line in revision.source_text.splitlines())
    has_source = load_item(db, item_hash).has_source
    return Sheet(
        review,
        [line for line in lines if line not in ("", review.title)],
        [preview(config, revision, name, edits) for name in revision.drafts],
        {
            name: Parts.of(draft, config.channels.get(name)).typed_over(typed, name)
            for name, draft in revision.drafts.items()
        },
        review.timing(db, config),
        typed,
        can_redraft=has_source,
        shows_source=has_source and bool(revision.source_text or review.media),
        follows=first if first != item_hash else None,
    )
