"""A review as data, for `--json` and the HTTP API."""

from typing import Any

from newsposts_dagster.content.draft import Draft
from newsposts_dagster.review.view import Review


def _draft_row(draft: Draft) -> dict[str, Any]:
    return {
        "text": draft.text,
        "replies": list(draft.replies),
        "warning": draft.warning,
        "images": [image.model_dump() for image in draft.images],
        "link_preview": draft.card and draft.card.model_dump(),
        "mentions": [mention.model_dump() for mention in draft.mentions],
        "drafter": draft.drafter,
        "findings": [finding.message for finding in draft.findings],
        "notes": draft.notes,
        "not_checked": next(iter(draft.not_checked_remarks), None),
    }


def review_row(review: Review) -> dict[str, Any]:
    fields = ("item_hash", "title", "link", "deadline", "duplicate_of", "revision_id")
    return {field: getattr(review, field) for field in fields} | {
        "revision": review.revision_id,
        "needs": review.need.role,
        "flags": review.flags(),
        "source_version": review.source_version,
        "drafts": {name: _draft_row(draft) for name, draft in review.drafts.items()},
    }
