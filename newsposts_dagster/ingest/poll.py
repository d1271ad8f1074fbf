"""Polls the sources that are due, and stores their entries and outcomes."""

import logging
import time
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from urllib.parse import urlsplit

import psycopg

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, Run, advisory_lock
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import count, explain
from newsposts_dagster.ingest import health
from newsposts_dagster.ingest.entry import Entry
from newsposts_dagster.ingest.feeds.private_links import clean_stored_links
from newsposts_dagster.ingest.feeds.resolve_wrappers import fail_stuck_sources, resolve_entries
from newsposts_dagster.ingest.identity.baseline import BaselineClaims
from newsposts_dagster.ingest.new_entries import Document, add_entries, add_rewordings, first_poll_picks
from newsposts_dagster.ingest.push.pings import take_pings
from newsposts_dagster.ingest.push.upkeep import keep_up
from newsposts_dagster.ingest.reader import Polled, read_sources
from newsposts_dagster.ingest.rename import first_names, follow_renames
from newsposts_dagster.ingest.schedule import due_sources
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.shared_feeds import SharedFeeds
from newsposts_dagster.ingest.source_state import known_sources, save_polls
from newsposts_dagster.ingest.sources.base import PROBLEMS, Reading, Source

log = logging.getLogger(__name__)

LOCK_WAIT = 600
KEEP_OUTCOMES = timedelta(days=30)

_BAD_DATA = (psycopg.DataError, psycopg.IntegrityError, psycopg.errors.ProgramLimitExceeded, ValueError, TypeError)


@dataclass
class Poll:
    entries: int = 0
    claimed: int = 0  # of a large baseline
    outcomes: Counter[str] = field(default_factory=Counter)
    problems: dict[str, str] = field(default_factory=dict)
    all_new: list[str] = field(default_factory=list)  # known sources that showed nothing that they had shown before

    @property
    def summary(self) -> str:
        if not self.outcomes:
            return "No source was polled: none is due, or there are none in the config."
        outcomes = ", ".join(f"{number:,} {outcome}" for outcome, number in self.outcomes.most_common())
        shown = [f'\n  "{name}" {problem}' for name, problem in list(self.problems.items())[:10]]
        if self.claimed:
            shown.insert(0, f" Claimed {self.claimed:,} stories that were there before their source's first poll.")
        return f"Polled {count(self.outcomes.total(), 'source')}: {outcomes}.{''.join(shown)}"


def share_of(source: Source, shares: int) -> int:
    """By host, so that the limit on requests to a host holds however many runs share a poll."""
    return 0 if shares == 1 else zlib.crc32(urlsplit(source.address).netloc.encode()) % shares


def poll(db: Db, settings: IngestSettings, run: Run, *, everything: bool, shared: SharedFeeds | None = None) -> Poll:
    """Poll the run's share of the sources that are due, or of all of them. Polls never overlap."""
    with (
        advisory_lock(db, "poll", LOCK_WAIT, shared=run.shares > 1) as poll_free,
        advisory_lock(db, f"poll share {run.share}", LOCK_WAIT * poll_free) as share_free,
    ):
        if not (poll_free and share_free):
            raise Outage(f"another poll has been running for over {LOCK_WAIT} s")
        follow_renames(db, settings)
        clean_stored_links(db, settings.sources)
        known, began = known_sources(db, settings), time.monotonic()
        sources = [s for s in due_sources(settings, known, now(), everything) if share_of(s, run.shares) == run.share]
        read_before = {name for name, row in known.items() if row.first_read_at}
        writer = _PollWriter(
            db, settings, run, read_before, first_names(db, sources), now(), BaselineClaims(db, settings)
        )

        def store(batch: Sequence[Polled]) -> None:
            writer.store(batch)
            if (done := writer.result.outcomes.total()) < len(sources):
                log.info("Polled %s of %s sources", done, len(sources))

        if sources:
            log.info("Polling %s", count(len(sources), "source"))
            read_sources(settings, sources, take_pings(db, sources, known), store, shared)
            resolve_entries(db, settings, run, spent=time.monotonic() - began)
            for name, was, outcome, error in fail_stuck_sources(db, writer.at):
                writer.result.outcomes += Counter({was: -1, outcome: 1})
                writer.result.problems[name] = f"{outcome}: {error}"
            health.note_downtime(db, settings, known, writer.at, writer.result.all_new)
            db.execute("DELETE FROM poll_outcomes WHERE polled_at < %s", [writer.at - KEEP_OUTCOMES])
        health.update_alerts(db, settings)
    keep_up(db, settings)
    return writer.result


@dataclass
class _PollWriter:
    db: Db
    settings: IngestSettings
    run: Run
    read_before: set[str]
    first_names: dict[str, str]
    at: datetime
    claims: BaselineClaims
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

    def _document(self, source: Source, entries: Sequence[Entry]) -> Document:
        picks = None
        if source.label not in self.read_before:
            picks = first_poll_picks(source, entries, self.settings.first_poll, self.settings.max_age, self.at)
        return Document(source, self.first_names.get(source.label), entries, picks)

    def _commit(self, batch: Sequence[Polled]) -> None:
        documents, polls = [self._document(source, reading.entries) for source, reading in batch], []
        with self.db.transaction():
            add_rewordings(self.db, self.run, [each for each in documents if each.source.label in self.read_before])
            added, claimed = add_entries(self.db, self.run, documents, self.claims)
            for source, reading in batch:
                if reading.outcome == "new" and not added[source.label]:
                    reading = replace(reading, outcome="unchanged")
                polls.append((source, self.first_names.get(source.label), reading, added[source.label]))
            save_polls(self.db, self.at, polls)
        self.result.entries += added.total()
        self.result.claimed += claimed
        for source, _, reading, new in polls:
            self.result.outcomes[reading.outcome] += 1
            if reading.outcome in PROBLEMS:
                self.result.problems[source.label] = f"{reading.outcome}: {explain(reading.error, 500)}"
            elif source.label in self.read_before and 1 < new == len(set(reading.entries)):
                self.result.all_new.append(source.label)
