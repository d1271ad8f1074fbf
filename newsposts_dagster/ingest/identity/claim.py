"""Claims each story once, however many entries, sources or workers meet it. `identity` and `effects` decide."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial

from psycopg.rows import args_row
from psycopg.types.json import Jsonb

from newsposts_dagster.core.database import IN_RUN, Db, Run, scalar
from newsposts_dagster.ingest.identity.batch import Item, Known, Sighting
from newsposts_dagster.ingest.identity.item_updates import Policy
from newsposts_dagster.ingest.identity.matching import decide, mark_shared_links
from newsposts_dagster.ingest.identity.rewordings import record_version
from newsposts_dagster.ingest.identity.set_aside import set_entry_aside
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.store.alerts import raise_alert
from newsposts_dagster.store.crashes import CrashGuard
from newsposts_dagster.store.item_keys import claim_keys, holders, in_turn

BATCH = 5000


def claim_entries(db: Db, settings: IngestSettings, run: Run) -> Counter[str]:
    """The items claimed or released, counted by status."""
    sources, claimed = settings.named_sources, Counter[str]()

    def claim_batch(ids: Sequence[str]) -> list[str]:
        db.execute(_BY_INDEX)
        cursor = db.cursor(row_factory=args_row(Sighting), binary=True)
        if not (entries := cursor.execute(_STILL_UNCLAIMED, [" ".join(ids)], prepare=False).fetchall()):
            return []
        policy = Policy(sources, settings.max_age, scalar(db, "SELECT now()"))
        sharing = mark_shared_links(entries, policy)
        db.execute("INSERT INTO link_sharing_sources SELECT unnest(%s::text[]) ON CONFLICT DO NOTHING", [list(sharing)])
        known = _load(db, entries)
        decide(entries, known, policy)
        _store(db, entries, known, run)
        return [known.items[each].status for each in known.released.union(i.item_hash for i in known.new_items)]

    guard = CrashGuard(db, "claim", set_entry_aside)
    while batch := _unclaimed(db, run):
        for ids in guard.groups(batch, str):
            with guard.holding(ids):
                claimed.update(in_turn(db, partial(claim_batch, ids)))
    return claimed


def _unclaimed(db: Db, run: Run) -> list[str]:
    """The ids of the next batch, which ends with a whole document."""
    with db.transaction():
        db.execute(_BY_INDEX)
        cursor, most = db.cursor(binary=True), BATCH
        while len(entries := cursor.execute(_UNCLAIMED, {**run.params, "most": most}).fetchall()) == most:
            last = entries[-1].source, entries[-1].seen_at
            while entries and (entries[-1].source, entries[-1].seen_at) == last:
                entries.pop()
            if entries:
                break
            most *= 4
    return [str(entry.id) for entry in entries]


def _load(db: Db, entries: Sequence[Sighting]) -> Known:
    wanted = {entry.link_key for entry in entries} | {entry.guid_key for entry in entries if entry.guid_key}
    keys = holders(db, wanted)
    # The rarer keys matter only where a link or GUID has been met before, in the database or in this batch.
    met = Counter(key for entry in entries for key in (entry.link_key, entry.guid_key) if key)
    again = keys.keys() | {key for key, times in met.items() if times > 1}
    repeats = [e for e in entries if e.shares_link or e.link_key in again or e.guid_key in again]
    if not repeats:
        return Known()
    keys |= holders(db, {key for e in repeats for key in (e.title_key, e.recycled_key, e.fragment_key) if key})
    sharing = {row.source for row in db.execute("SELECT source FROM link_sharing_sources")}
    return Known(keys, _lock_items(db, set(keys.values())), sharing)


def _lock_items(db: Db, hashes: Collection[str]) -> dict[str, Item]:
    params = [list(hashes)]
    rows = db.cursor(row_factory=args_row(Item)).execute(_ITEMS, params, prepare=False)
    items = {item.item_hash: item for item in rows}
    for sighting in db.cursor(row_factory=args_row(Sighting)).execute(_SEEN, params, prepare=False):
        items[str(sighting.item_hash)].seen.append(sighting)
    return items


def _store(db: Db, entries: Sequence[Sighting], known: Known, run: Run) -> None:
    claim_keys(db, known.new_keys)
    new = [(i.seen[0].id, i.item_hash, i.link, i.status, i.reason) for i in known.new_items]
    placed = [(e.id, e.item_hash, e.baseline, e.passed, e.shares_link) for e in entries]
    for query, rows in ((_ADD_ITEMS, new), (_PLACE_ENTRIES, placed)):
        if rows:
            columns = ["\n".join(map(str, column)) for column in zip(*rows, strict=True)]
            params = {f"c{index}": column for index, column in enumerate(columns)}
            db.execute(
                query, params | {"run_id": run.id, "first": entries[0].id, "last": entries[-1].id}, prepare=False
            )
    changed = (known.items[item_hash] for item_hash in sorted(known.changed))
    db.cursor().executemany(
        _CHANGE_ITEM,
        [
            {name: getattr(item, name) for name in Item.__slots__}
            | {"source_update": item.source_update and Jsonb(item.source_update)}
            for item in changed
        ],
    )
    db.cursor().executemany("SELECT flag_duplicate(%s, %s, %s)", known.flags)
    for item_hash, was in sorted(known.reworded.items()):
        record_version(db, item_hash, was, known.items[item_hash].wording)
    for item_hash, message in known.notices.items():
        only_held = known.items[item_hash].status == "approved" and scalar(db, _HELD, [item_hash])
        if not only_held:  # which has an alert of its own
            raise_alert(db, f"source changed {item_hash}", message, notice=True)


_HELD = "SELECT true FROM held_for_source WHERE item_hash = %s LIMIT 1"

_SIGHTING = """id, source, guid, link, canonical_url, title, summary, published_at, seen_at, baseline, unresolved,
               shares_link, passed, item_hash, keyed_as"""

# Statistics never show the entries that have just come, and without this each batch sorts them all.
_BY_INDEX = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off"

_UNCLAIMED = f"SELECT id, source, seen_at FROM entries WHERE item_hash IS NULL AND {IN_RUN} ORDER BY id LIMIT %(most)s"

_STILL_UNCLAIMED = f"""
SELECT {_SIGHTING} FROM entries WHERE item_hash IS NULL AND id = ANY(string_to_array(%s, ' ')::bigint[])
ORDER BY id FOR NO KEY UPDATE NOWAIT
"""

_ITEMS = """
SELECT item_hash, canonical_url, link, title, summary, source, published_at, first_seen_at, fresh_from, status, reason,
       unresolved, imported_at IS NOT NULL,
       revision_id IS NOT NULL AND status NOT IN ('new', 'failed'),
       revision_id IS NOT NULL OR EXISTS (SELECT FROM draft_requests q WHERE q.item_hash = items.item_hash),
       source_update, revision_id IS NOT NULL
FROM items WHERE item_hash = ANY(%s::text[]) FOR NO KEY UPDATE NOWAIT
"""

# A feed that regenerates its GUIDs repeats itself at every poll; the latest of each repeat stands for the rest.
_SEEN = f"""
SELECT * FROM (
    SELECT DISTINCT ON (item_hash, source, title, canonical_url) {_SIGHTING} FROM entries
    WHERE item_hash = ANY(%s::text[]) ORDER BY item_hash, source, title, canonical_url, id DESC) AS latest
ORDER BY id
"""

# Each column travels as lines of one string, which costs a fraction of what arrays or JSON do.
_COLUMNS = "unnest({})".format(", ".join(f"string_to_array(%(c{index})s, E'\\n')" for index in range(5)))

_ADD_ITEMS = f"""
INSERT INTO items (item_hash, canonical_url, link, title, summary, source, published_at, first_seen_at, fresh_from,
                   partition_key, run_id, status, reason, unresolved)
SELECT new.item_hash, e.canonical_url, new.link, e.title, e.summary, e.source, e.published_at, e.seen_at,
       least(e.published_at, e.seen_at), e.partition_key, %(run_id)s, new.status::item_status, new.reason, e.unresolved
FROM {_COLUMNS} AS new (id, item_hash, link, status, reason)
JOIN entries e ON e.id = new.id::bigint AND e.id BETWEEN %(first)s AND %(last)s
"""

_PLACE_ENTRIES = f"""
UPDATE entries e SET item_hash = placed.item_hash, baseline = placed.baseline::boolean,
                     passed = placed.passed::boolean, shares_link = placed.shares_link::boolean
FROM {_COLUMNS} AS placed (id, item_hash, baseline, passed, shares_link)
WHERE e.id = placed.id::bigint AND e.id BETWEEN %(first)s AND %(last)s
"""

# A draft that is being written from the old words or link loses its lease, and is written again.
_CHANGE_ITEM = """
UPDATE items SET link = %(link)s, title = %(title)s, summary = %(summary)s, source = %(source)s,
                 published_at = %(published_at)s, fresh_from = %(fresh_from)s, status = %(status)s::text::item_status,
                 reason = %(reason)s, source_update = %(source_update)s,
                 leased_by = CASE WHEN (link, title, summary, status::text)
                                       = (%(link)s, %(title)s, %(summary)s, %(status)s) THEN leased_by END
WHERE item_hash = %(item_hash)s
"""
