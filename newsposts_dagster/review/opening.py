"""Opens the review of drafts that a person has made or changed."""

from collections.abc import Mapping
from typing import Literal

from newsposts_dagster.channels.drafts import with_card_image
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.roles import Role
from newsposts_dagster.review.deadlines import start_clock
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.store.media import missing_images
from newsposts_dagster.store.needs import record_needs
from newsposts_dagster.store.revisions import Revision, add_revision


def _without_pruned_images(db: Db, draft: Draft) -> Draft:
    """An old draft may name images that retention has deleted, and so could be approved but never sent."""
    if not (gone := missing_images(db, draft.stored_images)):
        return draft
    cards = {"card": draft.card, "spare_card": draft.spare_card}
    return draft.model_copy(
        update={
            **{name: with_card_image(card, "remove") for name, card in cards.items() if card and card.image in gone},
            "images": tuple(image for image in draft.images if image.digest not in gone),
            "notes": (*draft.notes, "an image is left out, since it is no longer stored; add it again"),
        }
    )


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
        {name: _without_pruned_images(db, draft) for name, draft in drafts.items()},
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
