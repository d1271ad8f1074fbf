"""Gives an entry that kills the claiming step an item all the same, where it can be seen and reopened."""

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import shorten
from newsposts_dagster.ingest.identity.item_updates import UNRESOLVED
from newsposts_dagster.rules.identity import link_key
from newsposts_dagster.rules.links import clean_link, hash_of
from newsposts_dagster.store.alerts import raise_alert
from newsposts_dagster.store.crashes import set_item_aside
from newsposts_dagster.store.item_keys import claim_keys, holder, in_turn


def set_entry_aside(db: Db, entry_id: str, why: str) -> None:
    """It is known by its link alone: whatever reads its words may be what died."""

    def place() -> None:
        query = "SELECT * FROM entries WHERE id = %s AND item_hash IS NULL FOR NO KEY UPDATE NOWAIT"
        if (entry := db.execute(query, [int(entry_id)]).fetchone()) is None:
            return
        key = link_key(entry.canonical_url)
        if item_hash := holder(db, [key]):
            said = f'"{shorten(entry.title, 200)}" from {entry.source} was set aside, since {why}'
            raise_alert(db, f"set aside {entry.id}", f"{said}; its link is that of {item_hash[:8]}", notice=True)
        else:
            item_hash = hash_of(entry.canonical_url)
            claim_keys(db, {key: item_hash})
            status, reason = ("filtered", UNRESOLVED) if entry.unresolved else ("failed", None)
            db.execute(_ADD_ITEM, [item_hash, status, reason, clean_link(entry.link), entry.id])
            set_item_aside(db, item_hash, why)
        db.execute("UPDATE entries SET item_hash = %s WHERE id = %s", [item_hash, entry.id])

    in_turn(db, place)


_ADD_ITEM = """
INSERT INTO items (item_hash, status, reason, link, canonical_url, title, summary, source, published_at, first_seen_at,
                   fresh_from, partition_key, run_id, unresolved)
SELECT %s, %s::item_status, %s, %s, canonical_url, title, summary, source, published_at, seen_at,
       least(published_at, seen_at), partition_key, 'set aside', unresolved
FROM entries WHERE id = %s
"""
