"""Folding: a repeat is listed in an earlier story's review, and not drafted."""

from collections.abc import Sequence

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db
from newsposts_dagster.store.items import EVER_REQUESTED, fold
from newsposts_dagster.store.routing import channels_of

# Hosts have a review, or are in line for one. Nobody looks at a rejected or timed-out story's review again.
_HOSTS = f"""
SELECT host.item_hash FROM items, items host
WHERE items.item_hash = %s AND items.status = 'new' AND NOT {EVER_REQUESTED}
  AND host.status IN ('new', 'pending_approval', 'approved', 'published')
  AND host.item_hash IN (SELECT coalesce(folded_into, item_hash) FROM items WHERE item_hash = ANY(%s::text[]))
ORDER BY host.fresh_from
"""


def fold_repeat(db: Db, settings: ChannelSettings, item_hash: str, members: Sequence[str]) -> bool:
    """Fold the item into the earliest of its event's members that goes to every channel that the item would."""
    for host in db.all(str, _HOSTS, [item_hash, list(members)]):
        if channels_of(db, settings, item_hash).keys() <= channels_of(db, settings, host).keys():
            fold(db, item_hash, host)
            return True
    return False
