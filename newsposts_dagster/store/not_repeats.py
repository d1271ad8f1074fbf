"""An editor's word that a flagged item is no repeat. The trigger `stay_unflagged` makes it last."""

from newsposts_dagster.core.database import Db
from newsposts_dagster.store.item_reasons import ReasonCode
from newsposts_dagster.store.items import Item, request_draft
from newsposts_dagster.store.reviews import mark_touched

# The item, and the later reports that joined its event by way of it.
_LEAVE_EVENT = """
WITH RECURSIVE leaving AS (
    SELECT %(item)s::text COLLATE "C" AS item_hash
    UNION SELECT i.item_hash FROM items i JOIN leaving ON i.duplicate_of = leaving.item_hash WHERE i.event = %(event)s)
UPDATE items SET event = %(item)s WHERE item_hash = ANY (ARRAY(SELECT item_hash FROM leaving))"""


def clear_flag(db: Db, item: Item, editor: str) -> None:
    """It becomes an event of its own, and is drafted if it was folded. The caller holds the item's lock."""
    params = {"item": item.item_hash, "earlier": item.duplicate_of, "event": item.event, "editor": editor}
    db.execute("INSERT INTO not_repeats VALUES (%(item)s, %(earlier)s, %(editor)s)", params)
    db.execute("UPDATE items SET duplicate_of = NULL, duplicate_reason = NULL WHERE item_hash = %(item)s", params)
    db.execute(_LEAVE_EVENT, params)
    both = "item_hash IN (%(item)s, %(earlier)s) AND closed_at IS NULL"
    cards = db.all(
        int, f"UPDATE reviews SET card_version = card_version + 1 WHERE {both} RETURNING revision_id", params
    )
    mark_touched(db, cards)  # the flag may be all that kept one from publishing on silence
    if item.folded_into:
        request_draft(db, item.item_hash, editor, why=ReasonCode.REDRAFT)


def folded_across(db: Db, item: Item) -> list[tuple[str, str]]:
    """Once `item` has left its event: the reports that are listed on a card of the other side, each with the report
    that it repeats. Oldest first."""
    query = """SELECT i.item_hash, i.duplicate_of FROM items i JOIN items host ON host.item_hash = i.folded_into
               WHERE i.event IN (%(item)s, %(event)s) AND (i.event = %(item)s) <> (host.event = %(item)s)
               ORDER BY i.compared_at, i.fresh_from"""
    return db.all(tuple[str, str], query, {"item": item.item_hash, "event": item.event})
