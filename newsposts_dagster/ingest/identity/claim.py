"""Claims each story once, however many entries, sources or workers meet it. `matching` and `item_updates` decide."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import partial

from psycopg.rows import args_row

from newsposts_dagster.core.database import IN_RUN, Db, Run
from newsposts_dagster.core.text import shorten
from newsposts_dagster.ingest.identity.batch import ClaimEntry, ClaimItem, KnownItems
from newsposts_dagster.ingest.identity.item_updates import UNRESOLVED, Policy
from newsposts_dagster.ingest.identity.matching import decide, mark_shared_links
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.rules.links import clean_link, hash_of
from newsposts_dagster.store.alerts import NoticeCode, raise_alert
from newsposts_dagster.store.crashes import CrashGuard, set_item_aside
from newsposts_dagster.store.entries import assign_to_items
from newsposts_dagster.store.item_intake import add_claimed, update_from_sources
from newsposts_dagster.store.item_keys import claim_keys, holder, holders, with_keys_locked
from newsposts_dagster.store.item_reasons import ReasonCode
from newsposts_dagster.store.items import EVER_REQUESTED, flag_duplicate
from newsposts_dagster.store.source_versions import record_version

BATCH = 5000


def claim_entries(db: Db, settings: IngestSettings, run: Run) -> Counter[str]:
    """The items claimed or released, counted by status."""
    sources, claimed = settings.named_sources, Counter[str]()

    def claim_batch(ids: Sequence[str]) -> list[str]:
        if not (entries := _lock_entries(db, ids)):
            return []
        policy = Policy(sources, settings.max_age, db.one(datetime, "SELECT now()"))
        sharing = mark_shared_links(entries, policy)
        db.execute("INSERT INTO link_sharing_sources SELECT unnest(%s::text[]) ON CONFLICT DO NOTHING", [list(sharing)])
        known = _load(db, entries)
        decide(entries, known, policy)
        _store(db, entries, known, run)
        return [known.items[each].status for each in known.released.union(i.item_hash for i in known.new_items)]

    guard = CrashGuard(db, "claim", _set_aside)
    while batch := _unclaimed(db, run):
        for ids in guard.groups(batch, str):
            with guard.holding(ids):
                claimed.update(with_keys_locked(db, partial(claim_batch, ids)))
    return claimed


def _unclaimed(db: Db, run: Run) -> list[str]:
    """The ids of the next batch, which ends with a whole document."""
    with db.transaction():
        db.execute(_BY_INDEX)
        most = BATCH
        while len(rows := db.all(tuple[int, str, datetime], _UNCLAIMED, {**run.params, "most": most})) == most:
            last_document = rows[-1][1:]
            while rows and rows[-1][1:] == last_document:
                rows.pop()
            if rows:
                break
            most *= 4
    return [str(row[0]) for row in rows]


def _lock_entries(db: Db, ids: Sequence[str]) -> list[ClaimEntry]:
    db.execute(_BY_INDEX)
    cursor = db.cursor(row_factory=args_row(ClaimEntry), binary=True)
    return cursor.execute(_STILL_UNCLAIMED, [" ".join(ids)], prepare=False).fetchall()


def _load(db: Db, entries: Sequence[ClaimEntry]) -> KnownItems:
    wanted = {entry.link_key for entry in entries} | {entry.guid_key for entry in entries if entry.guid_key}
    keys = holders(db, wanted)
    # The rarer keys matter only where a link or GUID has been met before, in the database or in this batch.
    met = Counter(key for entry in entries for key in (entry.link_key, entry.guid_key) if key)
    again = keys.keys() | {key for key, times in met.items() if times > 1}
    repeats = [e for e in entries if e.shares_link or e.link_key in again or e.guid_key in again]
    if not repeats:
        return KnownItems()
    keys |= holders(db, {key for e in repeats for key in (e.title_key, e.recycled_key, e.fragment_key) if key})
    sharing = set(db.all(str, "SELECT source FROM link_sharing_sources"))
    return KnownItems(keys, _lock_items(db, set(keys.values())), sharing)


def _lock_items(db: Db, hashes: Collection[str]) -> dict[str, ClaimItem]:
    params = [list(hashes)]
    rows = db.cursor(row_factory=args_row(ClaimItem)).execute(_ITEMS, params, prepare=False)
    items = {item.item_hash: item for item in rows}
    for entry in db.cursor(row_factory=args_row(ClaimEntry)).execute(_SEEN, params, prepare=False):
        items[str(entry.item_hash)].seen.append(entry)
    return items


def store_new_items(db: Db, known: KnownItems, run: Run) -> None:
    """With their keys. Their entries are stored already."""
    claim_keys(db, known.new_keys)
    add_claimed(
        db, [(i.seen[0].id, i.item_hash, i.link, i.status, i.reason_code, i.reason) for i in known.new_items], run.id
    )


def _store(db: Db, entries: Sequence[ClaimEntry], known: KnownItems, run: Run) -> None:
    store_new_items(db, known, run)
    assign_to_items(db, [(e.id, e.item_hash, e.baseline, e.passed, e.shares_link) for e in entries])
    update_from_sources(db, (known.items[item_hash] for item_hash in sorted(known.changed)))
    for flag in known.flags:
        flag_duplicate(db, *flag)
    for item_hash, was in sorted(known.reworded.items()):
        record_version(db, item_hash, was, known.items[item_hash].wording)
    for item_hash, message in known.notices.items():
        only_held = known.items[item_hash].status == "approved" and db.first(bool, _HELD, [item_hash])
        if not only_held:  # which has an alert of its own
            raise_alert(db, NoticeCode.SOURCE_CHANGED, message, item_hash)


def _set_aside(db: Db, entry_id: str, why: str) -> None:
    """Give an entry that kills this step an item all the same, so that it can be seen and reopened.

    It is matched by its link alone, since the code that reads its words may be what died.
    """

    def claim_by_link() -> None:
        for entry in _lock_entries(db, [entry_id]):
            if item_hash := holder(db, [entry.link_key]):
                said = f'"{shorten(entry.title, 200)}" from {entry.source} was set aside, since {why}'
                raise_alert(db, NoticeCode.SET_ASIDE, f"{said}; its link is that of {item_hash[:8]}", entry.id)
            else:
                item_hash = hash_of(entry.canonical_url)
                claim_keys(db, {entry.link_key: item_hash})
                reason = UNRESOLVED if entry.unresolved else ReasonCode.SET_ASIDE.worded(why=why, item=item_hash[:8])
                add_claimed(db, [(entry.id, item_hash, clean_link(entry.link), reason.status, *reason)], "set aside")
                set_item_aside(db, item_hash, why)
            assign_to_items(db, [(entry.id, item_hash, entry.baseline, entry.passed, entry.shares_link)])

    with_keys_locked(db, claim_by_link)


_HELD = "SELECT true FROM held_for_source WHERE item_hash = %s LIMIT 1"

_ENTRY = """id, source, guid, link, canonical_url, title, summary, published_at, seen_at, baseline, unresolved,
               shares_link, passed, item_hash, keyed_as, author, categories"""

# Statistics never show the entries that have just come, and without this each batch sorts them all.
_BY_INDEX = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off"

_UNCLAIMED = f"SELECT id, source, seen_at FROM entries WHERE item_hash IS NULL AND {IN_RUN} ORDER BY id LIMIT %(most)s"

_STILL_UNCLAIMED = f"""
SELECT {_ENTRY} FROM entries WHERE item_hash IS NULL AND id = ANY(string_to_array(%s, ' ')::bigint[])
ORDER BY id FOR NO KEY UPDATE NOWAIT
"""

_ITEMS = f"""
SELECT item_hash, canonical_url, link, title, summary, source, published_at, first_seen_at, fresh_from, status,
       reason_code, reason, unresolved, imported_at IS NOT NULL,
       revision_id IS NOT NULL AND status NOT IN ('new', 'failed'),
       revision_id IS NOT NULL OR {EVER_REQUESTED},
       source_update, revision_id IS NOT NULL
FROM items WHERE item_hash = ANY(%s::text[]) FOR NO KEY UPDATE NOWAIT
"""

# A feed that regenerates its GUIDs repeats itself at every poll; the latest of each repeat stands for the rest.
_SEEN = f"""
SELECT * FROM (
    SELECT DISTINCT ON (item_hash, source, title, canonical_url) {_ENTRY} FROM entries
    WHERE item_hash = ANY(%s::text[]) ORDER BY item_hash, source, title, canonical_url, id DESC) AS latest
ORDER BY id
"""
