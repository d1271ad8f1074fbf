"""Claims a large first poll's baseline as it is stored, so that those rows are written once and never read back.

It takes only entries whose link and GUID nothing else has, stored or waiting, so `claim` would decide the same.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from newsposts_dagster.core.database import Db
from newsposts_dagster.ingest.identity.batch import ClaimEntry, KnownItems, entry_keys
from newsposts_dagster.ingest.identity.item_updates import Policy
from newsposts_dagster.ingest.identity.matching import decide
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.store.item_keys import holders, try_lock_keys

LEAST = 500  # baseline entries in a batch; with fewer, there is nothing to gain


class BaselineClaims:
    """For one poll."""

    def __init__(self, db: Db, settings: IngestSettings) -> None:
        self._db, self._sources, self._max_age = db, settings.named_sources, settings.max_age
        self._waiting: set[str] = set()  # the keys of stored entries that are unclaimed
        self._read_to = 0

    def decide(self, entries: Sequence[ClaimEntry], at: datetime) -> KnownItems:
        """Gives some of these new entries their items. Call it in the transaction that stores them all."""
        known, baseline = KnownItems(), [entry for entry in entries if entry.baseline and not entry.shares_link]
        if len(baseline) < LEAST or not try_lock_keys(self._db):
            return known
        met = Counter(key for entry in entries for key in (entry.link_key, entry.guid_key) if key)
        taken = {key for key, times in met.items() if times > 1} | holders(self._db, met).keys()
        taken |= met.keys() & self._waiting_keys()
        wrapping = {entry.source for entry in entries if entry.unresolved}  # some of their links are yet to be known
        alone = [e for e in baseline if e.link_key not in taken and e.guid_key not in taken]
        decide([e for e in alone if e.source not in wrapping], known, Policy(self._sources, self._max_age, at))
        return known

    def _waiting_keys(self) -> set[str]:
        for entry_id, url, source, guid in self._db.all(tuple[int, str, str, str | None], _WAITING, [self._read_to]):
            self._waiting.update(filter(None, entry_keys(url, source, guid)))
            self._read_to = entry_id
        return self._waiting


_WAITING = """
SELECT id, canonical_url, coalesce(keyed_as, source), guid FROM entries WHERE item_hash IS NULL AND id > %s ORDER BY id
"""
