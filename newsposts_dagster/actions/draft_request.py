"""Sends a story back to drafting."""

from newsposts_dagster.actions.access import Access
from newsposts_dagster.core.database import Db


def request_draft(db: Db, access: Access, note: str | None) -> None:
    item_hash = access.item.item_hash
    db.execute(
        """UPDATE items SET status = 'new', reason = %s, draft_failures = 0, failed_at = NULL, leased_by = NULL
           WHERE item_hash = %s""",
        [f"{access.editor} asked for a new draft", item_hash],
    )
    db.execute("SELECT close_review(%s, 'replaced')", [item_hash])
    db.execute(
        "INSERT INTO draft_requests (item_hash, editor, note) VALUES (%s, %s, %s)", [item_hash, access.editor, note]
    )
