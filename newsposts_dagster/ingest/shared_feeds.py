"""Feeds that several newsrooms follow. The first to poll one fetches it, and the others read that copy.

The copy has validators of its own and keeps the whole document, so a newsroom that is new, or polls less often, still
gets every entry after the server has answered "not modified".
"""

import asyncio
import functools
import hashlib
import json
import time
import zlib
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from psycopg.types.json import Jsonb
from pydantic import SecretStr, TypeAdapter

from newsposts_dagster.core.database import Db, lock_key
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.source_state import interval_of, known_sources
from newsposts_dagster.ingest.sources.base import PROBLEMS, PUSHED, Cursor, Reading, Source

WHOLE_DOCUMENT = ("feed", "sitemap", "googlenews", "medium")  # an API's answer depends on the cursor of whoever asks
LONGEST_WAIT = 15  # seconds, for another newsroom's fetch
ASK_AGAIN = 0.1
KEEP = timedelta(days=2)

Read = Callable[[Cursor], Awaitable[Reading]]


class _Copy(NamedTuple):
    fetched_at: datetime
    cursor: Cursor
    problem: bytes | None


@functools.cache
def _adapter() -> TypeAdapter[Reading]:
    return TypeAdapter(Reading)


def _packed(reading: Reading) -> bytes:
    # Not pydantic's JSON, which refuses the lone surrogates that some feeds hold.
    return zlib.compress(json.dumps(_adapter().dump_python(reading), default=str).encode(), 1)


def _unpacked(packed: bytes) -> Reading:
    return _adapter().validate_python(json.loads(zlib.decompress(packed)))


def _keys(settings: IngestSettings, addresses: set[str]) -> dict[str, str]:
    """By label. Names, filters and schedules apply after the fetch, so they are no part of a key."""

    def key(source: Source) -> str:
        facts = [source.kind, source.model_dump(exclude=set(Source.model_fields)), sorted(settings.trusted_hosts)]
        text = json.dumps(facts, default=lambda v: v.get_secret_value() if isinstance(v, SecretStr) else str(v))
        return hashlib.sha256(text.encode()).hexdigest()

    return {s.label: key(s) for s in settings.sources if s.kind in WHOLE_DOCUMENT and s.address in addresses}


def shared_keys(settings: IngestSettings, others: Iterable[IngestSettings]) -> dict[str, str]:
    """By label, the key of each of these sources that another newsroom reads in the same way."""
    addresses = {source.address for source in settings.sources}
    theirs = {key for other in others for key in _keys(other, addresses).values()}
    return {label: key for label, key in _keys(settings, addresses).items() if key in theirs} if theirs else {}


def reusable_after(db: Db, settings: IngestSettings, began: datetime) -> dict[str, datetime]:
    """By label. A source that is due takes any copy that it has not had, if that is younger than its interval."""
    known = known_sources(db, settings)
    oldest = {s.label: began - interval_of(settings, s, known.get(s.label)) for s in settings.sources}
    return {label: max(at, known[label].polled_at) if label in known else at for label, at in oldest.items()}


def prune_copies(db: Db) -> None:
    db.execute("DELETE FROM shared_feeds WHERE fetched_at < now() - %s", [KEEP])


@dataclass
class SharedFeeds:
    """For one poll of one newsroom."""

    db: Db  # to main, and for nothing else: it holds a lock on each feed that is being fetched
    keys: Mapping[str, str]
    began: datetime  # by the database's clock; a copy from after this belongs to the same poll
    reusable_after: Mapping[str, datetime]
    _from_earlier: dict[str, datetime] = field(default_factory=dict)

    async def read(self, source: Source, cursor: Cursor, read: Read) -> Reading:
        """What `read(cursor)` would give."""
        if (key := self.keys.get(source.label)) is None or PUSHED in cursor:
            return await read(cursor)
        oldest = min(self.began, self.reusable_after.get(source.label, self.began))
        give_up = time.monotonic() + LONGEST_WAIT
        while not (copy := self._copy(key)) or copy.fetched_at <= oldest:
            if self._lock("pg_try_advisory_lock", key):
                try:
                    if self._copy(key) == copy:
                        return await self._fetch(key, copy, cursor, read)
                finally:
                    self._lock("pg_advisory_unlock", key)
            elif time.monotonic() > give_up:
                return await read(cursor)
            else:
                await asyncio.sleep(ASK_AGAIN)
        if copy.fetched_at < self.began:
            self._from_earlier[source.label] = copy.fetched_at
        return await self._seen_from(cursor, key, copy, read)

    def keep_in_step(self, own: Db) -> None:
        """A source that took an earlier poll's copy is next due together with the newsroom that fetched it."""
        own.execute(
            """UPDATE sources SET polled_at = copy.at
               FROM unnest(%s::text[], %s::timestamptz[]) AS copy (label, at) WHERE name = copy.label""",
            [list(self._from_earlier), list(self._from_earlier.values())],
        )

    def _lock(self, function: str, key: str) -> bool:
        return self.db.one(bool, f"SELECT {function}({lock_key(whole_home=True)})", [f"feed {key}"])

    def _copy(self, key: str) -> _Copy | None:
        return self.db.first(_Copy, "SELECT fetched_at, cursor, problem FROM shared_feeds WHERE key = %s", [key])

    async def _fetch(self, key: str, old: _Copy | None, cursor: Cursor, read: Read) -> Reading:
        # With `parts`, an index of sitemaps would give only those that have changed.
        before = {name: value for name, value in old.cursor.items() if name != "parts"} if old else {}
        reading = await read(before)
        problem = _packed(replace(reading, cursor=None)) if reading.outcome in PROBLEMS else None
        document = None if problem or reading.outcome == "unchanged" else _packed(reading)
        after = before if reading.cursor is None else reading.cursor
        at = self.db.one(
            datetime,
            """INSERT INTO shared_feeds AS old VALUES (%s, now(), %s, %s, %b) ON CONFLICT (key) DO UPDATE
               SET fetched_at = now(), cursor = excluded.cursor, problem = excluded.problem,
                   document = coalesce(excluded.document, old.document)
               RETURNING fetched_at""",
            [key, Jsonb(after), problem, document],
        )
        return reading if document else await self._seen_from(cursor, key, _Copy(at, after, problem), read)

    async def _seen_from(self, cursor: Cursor, key: str, copy: _Copy, read: Read) -> Reading:
        """The copy, for a newsroom whose own cursor is this."""
        if not copy.problem and cursor.get("body") and cursor["body"] == copy.cursor.get("body"):
            return Reading("unchanged", cursor=copy.cursor, error=copy.cursor.get("skipped"))
        query = "SELECT document FROM shared_feeds WHERE key = %s"
        if packed := copy.problem or self.db.first(bytes, query, [key]):
            with suppress(ValueError):  # another release wrote it
                return _unpacked(packed)
        return await read(cursor)
