"""A source's state and history follow its address, whatever it is called."""

import json
from collections.abc import Collection, Mapping

from newsposts_dagster.core.database import Db, advisory_lock
from newsposts_dagster.core.errors import Outage, Refused
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.ingest.push.hooks import rename_hook
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.source_state import stored_sources
from newsposts_dagster.ingest.sources.base import Source
from newsposts_dagster.store.entries import RENAMED, rename_sources
from newsposts_dagster.store.item_keys import with_keys_locked

POLL_WAIT = 120

# One statement for each table, so that two sources can swap names.
_RENAME = (
    """UPDATE poll_outcomes
       SET sources = ARRAY(SELECT coalesce(%(names)s::json ->> name, name) FROM unnest(sources) name)
       WHERE sources && ARRAY(SELECT json_object_keys(%(names)s::json))""",
    f"""INSERT INTO link_sharing_sources SELECT new FROM link_sharing_sources, {RENAMED} WHERE source = old
        ON CONFLICT DO NOTHING""",
    # Names are unique, so rows pass through a temporary one. Any other row that has a new name is deleted.
    rf"UPDATE sources SET name = E'\n' || new, keyed_as = coalesce(keyed_as, old) FROM {RENAMED} WHERE name = old",
    r"DELETE FROM sources WHERE E'\n' || name IN (SELECT name FROM sources)",
    r"UPDATE sources SET name = substr(name, 2) WHERE starts_with(name, E'\n')",
)


def _renames(db: Db, settings: IngestSettings) -> dict[str, str]:
    """Old name to new, for each feed that the config now lists under another name."""
    stored = dict(db.all(tuple[str, str], "SELECT name, address FROM sources ORDER BY polled_at"))
    wanted = {source.label: source.address_digest for source in settings.sources}
    left = {address: name for name, address in stored.items() if wanted.get(name) != address}
    return {
        left.pop(address): name for name, address in wanted.items() if address in left and stored.get(name) != address
    }


def _rename(db: Db, names: Mapping[str, str]) -> None:
    rename_sources(db, names)
    for statement in _RENAME:
        db.execute(statement, {"names": json.dumps(names)})


def follow_renames(db: Db, settings: IngestSettings) -> None:
    """The caller holds the poll's lock."""
    if _renames(db, settings):
        with_keys_locked(db, lambda: _rename(db, _renames(db, settings)))


def first_names(db: Db, sources: Collection[Source]) -> dict[str, str]:
    """The `keyed_as` of each source that has one: the name in its keys, where that is not its present name."""
    renamed = dict(db.all(tuple[str, str], "SELECT name, keyed_as FROM sources WHERE keyed_as IS NOT NULL"))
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
        stored = stored_sources(db)
        if old not in stored:
            if db.execute("SELECT FROM entries WHERE source = %s AND keyed_as IS NOT NULL LIMIT 1", [new]).rowcount:
                return f'"{new}" has been renamed already, and no history is left under "{old}".'
            raise Refused(f'no source named "{old}" has been polled; {suggest(old, stored)}')
        if old not in configured and new not in configured:
            raise Refused(f'no source in newsposts.yaml is named "{new}"; {suggest(new, configured)}')
        with_keys_locked(db, lambda: _rename(db, {old: new}))
        rename_hook(db, old, new)
    remaining = "" if new in configured else " Now change its name in newsposts.yaml, and in any channel's `sources`."
    return f'Source "{old}" is now "{new}", with all its history.{remaining}'
