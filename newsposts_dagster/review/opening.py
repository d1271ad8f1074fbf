"""Opens the review of drafts that a person has made or changed."""

from collections.abc import Mapping
from typing import Literal

from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.roles import Role
from newsposts_dagster.review.deadlines import start_clock
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.store.needs import record_needs
from newsposts_dagster.store.revisions import Revision, add_revision


def open_review(
    db: Db,
    settings: ReviewSettings,
    item_hash: str,
    drafts: Mapping[str, Draft],
    origin: Literal["draft", "edit", "reopen"],
    editor: str,
    role: Role | None,
    old: Revision | None = None,
) -> int:
    """Returns the item's new revision. `old` is the one that the drafts came from. The caller holds the item's lock."""
    revision_id = add_revision(
        db,
        item_hash,
        drafts,
        origin=origin,
        source_text=old.source_text if old else "",
        prompt_version=old.prompt_version if old else None,
        editor=editor,
        role=role,
    )
    record_needs(db, settings.review.senior_for, [revision_id])
    if settings.slack is None:  # otherwise it starts when the new card is sent
        start_clock(db, settings, [revision_id])
    return revision_id
