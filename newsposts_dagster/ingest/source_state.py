"""What is stored about each source: its cursor, its last outcome and its record."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timedelta

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import explain
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.sources.base import PROBLEMS, Cursor, Reading, Source, SourceOutcome
from newsposts_dagster.rules.polling import FASTEST, LATEST_ENTRIES, USUAL, poll_interval, usual_gap


@dataclass(frozen=True)
class SourceState:
    """A row of `sources`. sql/009_sources.sql and sql/055_pings.sql describe the columns."""

    name: str
    address: str
    keyed_as: str | None
    cursor: Cursor
    outcome: SourceOutcome
    error: str | None
    polled_at: datetime
    retry_after: datetime | None
    first_read_at: datetime | None
    failures: int
    needs_person: bool
    last_new_at: datetime | None
    times_new: int
    usual_silence: timedelta
    usual_gap: timedelta | None
    ping_due_at: datetime | None


def stored_sources(db: Db, where: str = "true", params: Sequence[object] = ()) -> dict[str, SourceState]:
    """By name, the most recently polled last."""
    columns = ", ".join(field.name for field in fields(SourceState))
    pings = "(SELECT address, due_at AS ping_due_at FROM source_pings) AS pings"
    query = f"SELECT {columns} FROM sources LEFT JOIN {pings} USING (address) WHERE {where} ORDER BY polled_at"
    return {row.name: row for row in db.all(SourceState, query, params)}


def known_sources(db: Db, settings: IngestSettings) -> dict[str, SourceState]:
    """The configured sources that have been polled at their present address."""
    addresses = {source.label: source.address_digest for source in settings.sources}
    return {name: row for name, row in stored_sources(db).items() if addresses.get(name) == row.address}


def interval_of(settings: IngestSettings, source: Source, row: SourceState | None) -> timedelta:
    """How long after its last poll a source is due."""
    if row is None or row.failures or settings.fixed_interval(source):
        return settings.interval(source)
    silence = row.polled_at - (row.last_new_at or row.first_read_at or row.polled_at)
    fastest = FASTEST if source.is_feed else USUAL  # searches and APIs have quotas
    return poll_interval(row.usual_gap, silence, settings.max_age, fastest, settings.slowest_poll)


def _gap(reading: Reading, at: datetime) -> str | None:
    gap = usual_gap((entry.published_at for entry in reading.entries), at)
    return None if gap is None else f"{gap.total_seconds():.0f} seconds"


def save_polls(db: Db, at: datetime, polls: Sequence[tuple[Source, str | None, Reading, int]]) -> None:
    """Each is a source, its `keyed_as`, its reading and its count of new entries, in the poll that began `at`."""
    read_at = now()
    states = [
        {
            "name": source.label,
            "address": source.address_digest,
            "keyed_as": keyed_as,
            "cursor": reading.cursor,
            "outcome": reading.outcome,
            "error": reading.error and explain(reading.error, 500),
            "retry_after": reading.retry_after and reading.retry_after.isoformat(),
            "failures": int(reading.outcome in PROBLEMS),
            "needs_person": reading.outcome == "unauthorised" or (reading.lasting and reading.outcome in PROBLEMS),
            "times_new": added,
            "usual_gap": _gap(reading, read_at) if added else None,
        }
        for source, keyed_as, reading, added in polls
    ]
    db.execute(_SAVE_SOURCES, {"states": json.dumps(states), "at": at, "latest": LATEST_ENTRIES})


_SAVE_SOURCES = """
WITH new AS (SELECT * FROM json_populate_recordset(NULL::sources, %(states)s::json)),
logged AS (INSERT INTO poll_outcomes SELECT %(at)s, outcome, error, array_agg(name) FROM new GROUP BY outcome, error)
INSERT INTO sources (name, address, cursor, outcome, error, polled_at, retry_after, first_read_at, caught_up_at,
                     failures, needs_person, last_new_at, times_new, usual_silence, keyed_as, usual_gap)
SELECT new.name, new.address, coalesce(new.cursor, old.cursor, '{}'), new.outcome, new.error, now(), new.retry_after,
       coalesce(old.first_read_at, CASE WHEN new.failures = 0 THEN now() END),
       coalesce(old.caught_up_at, CASE WHEN new.failures = 0 THEN now() END),
       new.failures * (1 + coalesce(old.failures, 0)),
       new.needs_person OR new.failures > 0 AND old.needs_person IS TRUE,
       CASE WHEN new.times_new > 0 THEN now() ELSE old.last_new_at END,
       least(new.times_new, 1) + coalesce(old.times_new, 0),
       coalesce(CASE WHEN new.times_new > 0 THEN greatest(now() - old.last_new_at, old.usual_silence * 0.9) END,
                old.usual_silence, '0'),
       new.keyed_as,
       -- Without dates, the gaps seen between polls are averaged in.
       coalesce(new.usual_gap,
                CASE WHEN new.times_new > 0
                     THEN (coalesce(old.usual_gap, now() - old.last_new_at) * greatest(%(latest)s - new.times_new, 0)
                           + (now() - old.last_new_at)) / greatest(%(latest)s, new.times_new) END,
                old.usual_gap)
FROM new LEFT JOIN sources old USING (name, address)
ON CONFLICT (name) DO UPDATE
SET address = excluded.address, cursor = excluded.cursor, outcome = excluded.outcome, error = excluded.error,
    polled_at = excluded.polled_at, retry_after = excluded.retry_after, first_read_at = excluded.first_read_at,
    failures = excluded.failures, needs_person = excluded.needs_person, last_new_at = excluded.last_new_at,
    times_new = excluded.times_new, usual_silence = excluded.usual_silence, caught_up_at = excluded.caught_up_at,
    usual_gap = excluded.usual_gap
"""
