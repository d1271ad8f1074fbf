"""Which sources are due: by their interval, or because they were pinged."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.ingest import health
from newsposts_dagster.ingest.push.pings import pending_pings
from newsposts_dagster.ingest.push.websub import has_requests_due
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.source_state import SourceState, interval_of, known_sources
from newsposts_dagster.ingest.sources.base import Source
from newsposts_dagster.rules.polling import FASTEST

EARLY = timedelta(seconds=30)  # a source that is nearly due goes now, rather than a whole tick late
EARLY_SHARE = 1 / 3  # of an interval that nobody set. Sources then fall into step, and need fewer runs
THROTTLED_FOR = timedelta(minutes=1)  # before a ping may ask a host that said "too many" and named no time


def _push_at(row: SourceState) -> datetime | None:
    wait = row.retry_after or (row.polled_at + THROTTLED_FOR if row.outcome == "throttled" else None)
    return row.ping_due_at and max(row.ping_due_at, wait or row.ping_due_at)


def due_sources(
    settings: IngestSettings, known: Mapping[str, SourceState], at: datetime, everything: bool
) -> list[Source]:
    """If any is due by its interval, those that soon will be come along. A pinged one goes alone, to be quick."""
    due, soon, by_interval = set(), set(), False
    for source in settings.sources:
        row = known.get(name := source.label)
        if row and row.retry_after and row.retry_after > at:
            continue
        if row is None or everything:
            due.add(name)
            continue
        every, waited = interval_of(settings, source, row), at - row.polled_at
        if waited >= every - min(EARLY, every / 2):
            due.add(name)
            by_interval = True
        elif (pushed := _push_at(row)) and pushed <= at:
            due.add(name)
        elif settings.fixed_interval(source) is None and waited >= max(every * (1 - EARLY_SHARE), FASTEST):
            soon.add(name)
    wanted = due | soon if by_interval else due
    return [source for source in settings.sources if source.label in wanted]


def any_source_due(db: Db, settings: IngestSettings, at: datetime | None = None) -> bool:
    """Also true for a poll's other work: a request to a hub, or an alert about a source that has left the config."""
    known, at = known_sources(db, settings), at or now()
    due = due_sources(settings, known, at, everything=False)
    return bool(due) or health.has_outdated_alerts(db, settings) or has_requests_due(db, settings, known, at)


def was_due_at(db: Db, settings: IngestSettings, at: datetime) -> bool:
    """Whether a poll has been owed since then. A source that was never polled may have been added a moment ago."""
    known = known_sources(db, settings)
    return any(source.label in known or not known for source in due_sources(settings, known, at, everything=False))


def next_push_at(db: Db, settings: IngestSettings) -> datetime | None:
    """When a ping, or its follow-up, next makes a source due. A time that has passed means now."""
    pending = pending_pings(db)
    if not (pinged := [source for source in settings.sources if source.address_digest in pending] if pending else []):
        return None
    known = known_sources(db, settings)
    times = (_push_at(known[s.label]) if s.label in known else pending[s.address_digest] for s in pinged)
    return min(filter(None, times), default=None)
