"""Lists a repeat on an earlier story's card, in place of drafting it."""

from collections.abc import Sequence

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db
from newsposts_dagster.store.routing import feeding_sources

# It has a card, or is in line for one. A rejected or timed-out story takes no repeats: nobody looks at its card again.
_HAS_CARD = "host.status IN ('new', 'pending_approval', 'approved', 'published')"


def fold(db: Db, settings: ChannelSettings, item_hash: str, members: Sequence[str]) -> bool:
    """Fold the item into the earliest of these that has a card, unless the item would reach a channel that it won't."""
    hosts = db.execute(
        f"""SELECT host.item_hash FROM items item, items host
            WHERE item.item_hash = %s AND item.status = 'new' AND {_HAS_CARD}
              AND NOT EXISTS (SELECT FROM draft_requests q WHERE q.item_hash = item.item_hash)
              AND host.item_hash IN (
                  SELECT coalesce(folded_into, item_hash) FROM items WHERE item_hash = ANY(%s::text[]))
            ORDER BY host.fresh_from""",
        [item_hash, list(members)],
    )

    def reach(story: str) -> set[str]:
        return set(settings.channels_for(feeding_sources(db, story)))

    for host in hosts.fetchall():
        if reach(item_hash) <= reach(host.item_hash):
            reason = (
                f"a repeat of {host.item_hash[:8]}, and listed on its card; "
                f"to draft it anyway, run newsposts review reopen {item_hash[:8]}"
            )
            db.execute(
                "UPDATE items SET status = 'filtered', folded_into = %s, reason = %s WHERE item_hash = %s",
                [host.item_hash, reason, item_hash],
            )
            return True
    return False


def release_orphans(db: Db) -> int:
    """Put a repeat back in line if its first story ended up with no card to list it on."""
    return db.execute(
        """UPDATE items SET status = 'new', reason = 'waiting for a draft, since the story that it repeats got no card'
           WHERE item_hash IN (
               SELECT item.item_hash FROM items item, LATERAL (
                   SELECT FROM items host WHERE host.item_hash = item.folded_into
                      AND (status IN ('stale', 'filtered') OR status = 'failed' AND draft_failures > 0) LIMIT 1) lost
               WHERE item.folded_into IS NOT NULL AND item.compared_at > now() - interval '14 days'
               FOR NO KEY UPDATE OF item SKIP LOCKED)"""
    ).rowcount
