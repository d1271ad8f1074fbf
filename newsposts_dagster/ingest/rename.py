"""A source's state and history follow its address, whatever it is called."""

import json
from collections.abc import Collection, Mapping

from newsposts_dagster.core.database import Db, advisory_lock
from newsposts_dagster.core.errors import Outage, Refused
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.sources.base import Source
from newsposts_dagster.store.item_keys import in_turn

POLL_WAIT = 120

_NAMES = "json_each_text(%(names)s::json) AS renamed (old, new)"

# One statement for each table, so that two sources can swap their names.
_RENAME_HISTORY = (
    f"UPDATE entries SET source = new, keyed_as = coalesce(keyed_as, old) FROM {_NAMES} WHERE source = old",
    f"UPDATE items SET source = new FROM {_NAMES} WHERE source = old",
    """UPDATE poll_outcomes
       SET sources = ARRAY(SELECT coalesce(%(names)s::json ->> name, name) FROM unnest(sources) name)
       WHERE sources && ARRAY(SELECT json_object_keys(%(names)s::json))""",
    f"""INSERT INTO link_sharing_sources SELECT new FROM link_sharing_sources, {_NAMES} WHERE source = old
        ON CONFLICT DO NOTHING""",
)


def _stored_addresses(db: Db) -> dict[str, str]:
    return dict(db.execute("SELECT name, address FROM sources ORDER BY polled_at").fetchall())


def _renames(db: Db, settings: IngestSettings) -> dict[str, str]:
    """Old name to new, for each feed that the config now lists under another name."""
    stored, wanted = _stored_addresses(db), {source.label: source.address_digest for source in settings.sources}
    left = {address: name for name, address in stored.items() if wanted.get(name) != address}
    return {
        left.pop(address): name for name, address in wanted.items() if address in left and stored.get(name) != address
    }


def _rename(db: Db, names: Mapping[str, str]) -> None:
    """A row that holds one of the new names, and is not itself renamed, gives way."""
    for statement in _RENAME_HISTORY:
        db.execute(statement, {"names": json.dumps(names)})
    rows = db.execute("DELETE FROM sources s WHERE name = ANY(%s::text[]) RETURNING to_jsonb(s)", [list(names)])
    moved = [row | {"name": names[row["name"]], "keyed_as": row["keyed_as"] or row["name"]} for (row,) in rows]
    db.execute("DELETE FROM sources WHERE name = ANY(%s::text[])", [[row["name"] for row in moved]])
    db.execute(
        "INSERT INTO sources SELECT * FROM json_populate_recordset(NULL::sources, %s::json)", [json.dumps(moved)]
    )


def follow_renames(db: Db, settings: IngestSettings) -> None:
    """The caller holds the poll's lock."""
    if _renames(db, settings):
        in_turn(db, lambda: _rename(db, _renames(db, settings)))


def first_names(db: Db, sources: Collection[Source]) -> dict[str, str]:
    """What stands in keys for each source that does not use its present name there."""
    renamed = dict(db.execute("SELECT name, keyed_as FROM sources WHERE keyed_as IS NOT NULL").fetchall())
    taken = set(renamed.values())  # a new source that is given one of these names must not share the old one's keys
    return {s.label: f"{s.label} {s.address_digest}" for s in sources if s.label in taken} | renamed


def rename_source(db: Db, settings: IngestSettings, old: str, new: str) -> str:
    """For a source whose address changes with its name, which a poll cannot follow. Returns what to tell the user."""
    configured = settings.named_sources
    if old == new or (old in configured and new in configured):
        raise Refused(f'"{old}" and "{new}" are both in newsposts.yaml; list the source once, under its new name')
    if not new.strip() or not new.isprintable() or len(new) > 200:
        raise Refused("a source's name is one line of up to 200 characters")
    with advisory_lock(db, "poll", POLL_WAIT) as free:
        if not free:
            raise Outage(f"a poll has been running for over {POLL_WAIT} s; try again")
        stored = _stored_addresses(db)
        if old not in stored:
            if db.execute("SELECT FROM entries WHERE source = %s AND keyed_as IS NOT NULL LIMIT 1", [new]).rowcount:
                return f'"{new}" has been renamed already, and no history is left under "{old}".'
            raise Refused(f'no source named "{old}" has been polled; {suggest(old, stored)}')
        if old not in configured and new not in configured:
            raise Refused(f'no source in newsposts.yaml is named "{new}"; {suggest(new, configured)}')
        in_turn(db, lambda: _rename(db, {old: new}))
    remaining = "" if new in configured else " Now change its name in newsposts.yaml, and in any channel's `sources`."
    return f'Source "{old}" is now "{new}", with all its history.{remaining}'
