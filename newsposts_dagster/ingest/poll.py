"""Polls the sources that are due, and stores their entries and outcomes."""

import json
import logging
import time
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

import psycopg

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, Run, advisory_lock
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import count, explain
from newsposts_dagster.ingest import health
from newsposts_dagster.ingest.entry_storage import Document, add_entries
from newsposts_dagster.ingest.feeds.private_links import clean_stored_links
from newsposts_dagster.ingest.feeds.resolve_wrappers import resolve_entries
from newsposts_dagster.ingest.feeds.wrapper_health import fail_stuck_sources
from newsposts_dagster.ingest.filters import filter_reason
from newsposts_dagster.ingest.identity.baseline import first_poll_picks
from newsposts_dagster.ingest.identity.rewordings import add_rewordings
from newsposts_dagster.ingest.reader import Polled, read_sources
from newsposts_dagster.ingest.rename import first_names, follow_renames
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.sources.base import PROBLEMS, Reading, Source

log = logging.getLogger(__name__)

LOCK_WAIT = 600
EARLY = timedelta(seconds=30)  # a source that is nearly due goes now, rather than a whole tick late
KEEP_OUTCOMES = timedelta(days=30)

_BAD_DATA = (psycopg.DataError, psycopg.IntegrityError, psycopg.errors.ProgramLimitExceeded, ValueError, TypeError)


@dataclass
class Poll:
    entries: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    problems: dict[str, str] = field(default_factory=dict)
    all_new: list[str] = field(default_factory=list)  # known sources that showed nothing that they had shown before

    @property
    def summary(self) -> str:
        if not self.outcomes:
            return "No source was polled: none is due, or there are none in the config."
        outcomes = ", ".join(f"{number:,} {outcome}" for outcome, number in self.outcomes.most_common())
        shown = [f'\n  "{name}" {problem}' for name, problem in list(self.problems.items())[:10]]
        return f"Polled {count(self.outcomes.total(), 'source')}: {outcomes}.{''.join(shown)}"


def share_of(source: Source, shares: int) -> int:
    """By host, so that the limit on requests to a host holds however many runs share a poll."""
    return 0 if shares == 1 else zlib.crc32(urlsplit(source.address).netloc.encode()) % shares


def known_sources(db: Db, settings: IngestSettings) -> dict[str, Any]:
    """The stored row of each configured source that has been polled at its present address."""
    rows = {row.name: row for row in db.execute("SELECT * FROM sources").fetchall()}
    return {
        s.label: rows[s.label]
        for s in settings.sources
        if s.label in rows and rows[s.label].address == s.address_digest
    }


def _select(settings: IngestSettings, known: dict[str, Any], at: datetime, everything: bool) -> list[Source]:
    def wanted(source: Source) -> bool:
        if (row := known.get(source.label)) is None:
            return True
        if row.retry_after and row.retry_after > at:
            return False
        every = settings.interval(source)
        return everything or bool(row.polled_at + every - min(EARLY, every / 2) <= at)

    return list(filter(wanted, settings.sources))


def any_source_due(db: Db, settings: IngestSettings, at: datetime | None = None) -> bool:
    """Or an alert is open about a source that has left the config, which the poll will clear."""
    due = _select(settings, known_sources(db, settings), at or now(), everything=False)
    return bool(due) or health.has_orphans(db, settings)


def poll(db: Db, settings: IngestSettings, run: Run, *, everything: bool) -> Poll:
    """Poll the run's share of the sources that are due, or of all of them. Polls take turns."""
    with (
        advisory_lock(db, "poll", LOCK_WAIT, shared=run.shares > 1) as in_turn,
        advisory_lock(db, f"poll share {run.share}", LOCK_WAIT * in_turn) as share_free,
    ):
        if not (in_turn and share_free):
            raise Outage(f"another poll has been running for over {LOCK_WAIT} s")
        follow_renames(db, settings)
        clean_stored_links(db, settings.sources)
        known, began = known_sources(db, settings), time.monotonic()
        sources = [s for s in _select(settings, known, now(), everything) if share_of(s, run.shares) == run.share]
        read_before = {name for name, row in known.items() if row.first_read_at}
        writer = _Writer(db, settings, run, read_before, first_names(db, sources), now())

        def store(batch: Sequence[Polled]) -> None:
            writer.store(batch)
            if (done := writer.result.outcomes.total()) < len(sources):
                log.info("Polled %s of %s sources", done, len(sources))

        if sources:
            log.info("Polling %s", count(len(sources), "source"))
            read_sources(settings, sources, {name: row.cursor for name, row in known.items()}, store)
            resolve_entries(db, settings, run, spent=time.monotonic() - began)
            for stuck in fail_stuck_sources(db, writer.at):
                writer.result.outcomes += Counter({stuck.was: -1, stuck.outcome: 1})
                writer.result.problems[stuck.name] = f"{stuck.outcome}: {stuck.error}"
            health.note_downtime(db, settings, known, writer.at, writer.result.all_new)
            db.execute("DELETE FROM poll_outcomes WHERE polled_at < %s", [writer.at - KEEP_OUTCOMES])
        health.update_alerts(db, settings)
    return writer.result


@dataclass
class _Writer:
    db: Db
    settings: IngestSettings
    run: Run
    read_before: set[str]
    first_names: dict[str, str]
    at: datetime
    result: Poll = field(default_factory=Poll)

    def store(self, batch: Sequence[Polled]) -> None:
        """In one transaction; or source by source, if that is what it takes to find the one with bad data."""
        try:
            self._commit(batch)
        except _BAD_DATA as error:
            if len(batch) > 1:
                for polled in batch:
                    self.store([polled])
            else:
                cause = error.diag.message_primary if isinstance(error, psycopg.Error) else None
                self._commit([(batch[0][0], Reading("failed", error=f"cannot be stored: {explain(cause or error)}"))])

    def _picks(self, source: Source, reading: Reading) -> set[tuple[str, str]] | None:
        if source.label in self.read_before:
            return None
        # A filtered entry takes none of the places, and is stored with its filter's reason rather than as baseline.
        wanted, filtered = [], set()
        for e in reading.entries:
            if (source.include or source.exclude) and filter_reason(source.include, source.exclude, e.title, e.summary):
                filtered.add((e.canonical_url, e.title))
            else:
                wanted.append(e)
        return filtered | first_poll_picks(wanted, self.settings.first_poll, self.settings.max_age, self.at)

    def _commit(self, batch: Sequence[Polled]) -> None:
        with self.db.transaction():
            documents = [
                Document(s.label, self.first_names.get(s.label), r.entries, self._picks(s, r)) for s, r in batch
            ]
            add_rewordings(self.db, self.run, [(s, r.entries) for s, r in batch if s.label in self.read_before])
            added = add_entries(self.db, self.run, documents)
            states = [_state(s, self.first_names.get(s.label), r, added[s.label]) for s, r in batch]
            self.db.execute(_SAVE_SOURCES, {"states": json.dumps(states), "at": self.at})
        self.result.entries += added.total()
        self.result.outcomes.update(state["outcome"] for state in states)
        for (source, reading), state in zip(batch, states, strict=True):
            if reading.outcome in PROBLEMS:
                self.result.problems[source.label] = f"{reading.outcome}: {state['error']}"
            elif source.label in self.read_before and 1 < added[source.label] == len(set(reading.entries)):
                self.result.all_new.append(source.label)


def _state(source: Source, keyed_as: str | None, reading: Reading, added: int) -> dict[str, Any]:
    return {
        "name": source.label,
        "address": source.address_digest,
        "keyed_as": keyed_as,
        "cursor": reading.cursor,
        "outcome": "unchanged" if reading.outcome == "new" and not added else reading.outcome,
        "error": reading.error and explain(reading.error, 500),
        "retry_after": reading.retry_after and reading.retry_after.isoformat(),
        "failures": int(reading.outcome in PROBLEMS),
        "needs_person": reading.outcome == "unauthorised" or (reading.lasting and reading.outcome in PROBLEMS),
        "times_new": int(added > 0),
    }


_SAVE_SOURCES = """
WITH new AS (SELECT * FROM json_populate_recordset(NULL::sources, %(states)s::json)),
logged AS (INSERT INTO poll_outcomes SELECT %(at)s, outcome, error, array_agg(name) FROM new GROUP BY outcome, error)
INSERT INTO sources (name, address, cursor, outcome, error, polled_at, retry_after, first_read_at, caught_up_at,
                     failures, needs_person, last_new_at, times_new, usual_silence, keyed_as)
SELECT new.name, new.address, coalesce(new.cursor, old.cursor, '{}'), new.outcome, new.error, now(), new.retry_after,
       coalesce(old.first_read_at, CASE WHEN new.failures = 0 THEN now() END),
       coalesce(old.caught_up_at, CASE WHEN new.failures = 0 THEN now() END),
       new.failures * (1 + coalesce(old.failures, 0)),
       new.needs_person OR new.failures > 0 AND old.needs_person IS TRUE,
       CASE WHEN new.times_new > 0 THEN now() ELSE old.last_new_at END,
       new.times_new + coalesce(old.times_new, 0),
       coalesce(CASE WHEN new.times_new > 0 THEN greatest(now() - old.last_new_at, old.usual_silence * 0.9) END,
                old.usual_silence, '0'),
       new.keyed_as
FROM new LEFT JOIN sources old USING (name, address)
ON CONFLICT (name) DO UPDATE
SET address = excluded.address, cursor = excluded.cursor, outcome = excluded.outcome, error = excluded.error,
    polled_at = excluded.polled_at, retry_after = excluded.retry_after, first_read_at = excluded.first_read_at,
    failures = excluded.failures, needs_person = excluded.needs_person, last_new_at = excluded.last_new_at,
    times_new = excluded.times_new, usual_silence = excluded.usual_silence, caught_up_at = excluded.caught_up_at
"""
