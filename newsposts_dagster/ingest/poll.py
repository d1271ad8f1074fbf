"""Polls sources concurrently, and stores their entries."""

import asyncio
import hashlib
import json
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, Run, advisory_lock
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import count, explain
from newsposts_dagster.ingest.baseline import first_poll_picks
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.sources.base import PROBLEMS, Cursor, Reading, Source

if TYPE_CHECKING:
    from newsposts_dagster.core.fetch import Fetcher

log = logging.getLogger(__name__)

CONCURRENCY = 100
BATCH = 2000  # entries and sources per commit
LOCK_WAIT = 600
EARLY = timedelta(seconds=30)  # a source that is nearly due goes now, rather than a whole tick late

Polled = tuple[Source, Reading]


@dataclass
class Poll:
    entries: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    problems: dict[str, str] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        if not self.outcomes:
            return "No source was polled: none is due, or there are none in the config."
        outcomes = ", ".join(f"{number:,} {outcome}" for outcome, number in self.outcomes.most_common())
        shown = [f'\n  "{name}" {problem}' for name, problem in list(self.problems.items())[:10]]
        return f"Polled {count(self.outcomes.total(), 'source')}: {outcomes}.{''.join(shown)}"


def _address(source: Source) -> str:
    return hashlib.sha256(source.address.encode()).hexdigest()[:16]


def _known(db: Db, settings: IngestSettings) -> dict[str, Any]:
    rows = {row.name: row for row in db.execute("SELECT * FROM sources")}
    return {
        s.label: rows[s.label] for s in settings.sources if s.label in rows and rows[s.label].address == _address(s)
    }


def _select(settings: IngestSettings, known: dict[str, Any], everything: bool) -> list[Source]:
    at = now()

    def wanted(source: Source) -> bool:
        if (row := known.get(source.label)) is None:
            return True
        if row.retry_after and row.retry_after > at:
            return False
        every = settings.interval(source)
        return everything or bool(row.polled_at + every - min(EARLY, every / 2) <= at)

    return list(filter(wanted, settings.sources))


def any_source_due(db: Db, settings: IngestSettings) -> bool:
    return bool(_select(settings, _known(db, settings), everything=False))


def poll(db: Db, settings: IngestSettings, run: Run, *, everything: bool) -> Poll:
    """Poll the sources that are due, or all of them. Polls take turns."""
    result = Poll()
    with advisory_lock(db, "poll", LOCK_WAIT) as held:
        if not held:
            raise Outage(f"another poll has been running for over {LOCK_WAIT} s")
        known = _known(db, settings)
        sources = _select(settings, known, everything)
        read_before = {name for name, row in known.items() if row.first_read_at}

        def store(batch: Sequence[Polled]) -> None:
            _store(db, settings, run, batch, read_before, result)
            if (done := result.outcomes.total()) < len(sources):
                log.info("Polled %s of %s sources", done, len(sources))

        if sources:
            log.info("Polling %s", count(len(sources), "source"))
            read_sources(settings, sources, {name: row.cursor for name, row in known.items()}, store)
    return result


def read_sources(
    settings: IngestSettings,
    sources: Sequence[Source],
    cursors: dict[str, Cursor],
    take: Callable[[Sequence[Polled]], None],
) -> None:
    """Hand the readings to `take` in batches, so memory does not grow with the number of sources."""
    from newsposts_dagster.core.fetch import Fetcher

    waiting, batch, size = iter(sources), list[Polled](), 0

    async def work(fetcher: "Fetcher", writer: ThreadPoolExecutor) -> None:
        nonlocal batch, size
        for source in waiting:
            try:
                reading = await source.read(fetcher, cursors.get(source.label, {}))
            except Exception as error:  # whatever one source does, the others carry on
                reading = Reading("failed", error=explain(error))
            batch.append((source, reading))
            if (size := size + 1 + len(reading.entries)) >= BATCH:
                full, batch, size = batch, [], 0
                await asyncio.get_running_loop().run_in_executor(writer, take, full)

    async def work_all() -> None:
        with ThreadPoolExecutor(1) as writer:
            async with Fetcher(settings.trusted_hosts) as fetcher:
                await asyncio.gather(*(work(fetcher, writer) for _ in range(min(CONCURRENCY, len(sources)))))

    asyncio.run(work_all())
    take(batch)


def _store(
    db: Db, settings: IngestSettings, run: Run, batch: Sequence[Polled], read_before: set[str], result: Poll
) -> None:
    at, entries = now(), []
    for source, reading in batch:
        name, first = source.label, source.label not in read_before
        picks = first_poll_picks(reading.entries, settings.first_poll, settings.max_age, at) if first else set()
        entries += [
            {
                "source": name,
                "guid": entry.guid,
                "link": entry.link,
                "canonical_url": entry.canonical_url,
                "title": entry.title,
                "summary": entry.summary,
                "published_at": entry.published_at and entry.published_at.isoformat(),
                "author": entry.author,
                "engagement": entry.engagement,
                "unresolved": entry.unresolved,
                "baseline": first and entry.canonical_url not in picks,
            }
            for entry in reading.entries
        ]
    with db.transaction():
        added = dict(db.execute(_ADD_ENTRIES, {"entries": json.dumps(entries), **run.params}).fetchall())
        states = [
            {
                "name": source.label,
                "address": _address(source),
                "cursor": reading.cursor,
                "outcome": "unchanged" if reading.outcome == "new" and source.label not in added else reading.outcome,
                "error": reading.error,
                "retry_after": reading.retry_after and reading.retry_after.isoformat(),
                "first_read_at": None if reading.outcome in PROBLEMS else at.isoformat(),
            }
            for source, reading in batch
        ]
        db.execute(_SAVE_SOURCES, [json.dumps(states)])
    result.entries += sum(added.values())
    result.outcomes.update(str(state["outcome"]) for state in states)
    result.problems |= {s.label: f"{r.outcome}: {r.error}" for s, r in batch if r.outcome in PROBLEMS}


_ADD_ENTRIES = """
WITH added AS (
    INSERT INTO entries (fingerprint, source, guid, link, canonical_url, title, summary, published_at, baseline,
                         author, engagement, unresolved, partition_key)
    SELECT encode(substr(sha256(convert_to(concat_ws(E'\\n', source, guid, canonical_url, title), 'UTF8')), 1, 16),
                  'hex')::uuid,
           source, guid, link, canonical_url, title, summary, published_at, baseline,
           author, engagement, unresolved, %(partition)s
    FROM json_populate_recordset(NULL::entries, %(entries)s::json)
    ON CONFLICT DO NOTHING
    RETURNING source)
SELECT source, count(*) FROM added GROUP BY source
"""

_SAVE_SOURCES = """
INSERT INTO sources (name, address, cursor, outcome, error, polled_at, retry_after, first_read_at)
SELECT new.name, new.address, coalesce(new.cursor, old.cursor, '{}'), new.outcome, new.error, now(), new.retry_after,
       coalesce(old.first_read_at, new.first_read_at)
FROM json_populate_recordset(NULL::sources, %s::json) AS new
LEFT JOIN sources old USING (name, address)
ON CONFLICT (name) DO UPDATE
SET address = excluded.address, cursor = excluded.cursor, outcome = excluded.outcome, error = excluded.error,
    polled_at = excluded.polled_at, retry_after = excluded.retry_after, first_read_at = excluded.first_read_at
"""
