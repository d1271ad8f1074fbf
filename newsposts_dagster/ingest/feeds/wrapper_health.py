"""A source that answers, but whose wrappers cannot be resolved, yields no story: it counts as failing."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import explain
from newsposts_dagster.ingest.feeds.wrappers import Throttled, resolve
from newsposts_dagster.ingest.health import MOST_FAILURES
from newsposts_dagster.ingest.reader import Polled
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.sources.base import PROBLEMS, Reading, Source

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Fetcher

SAMPLE = 3  # wrappers of a source that `doctor` tries

_PROBLEM = "its links cannot be resolved to the publishers' own, so their stories are not posted: "


def fail_stuck_sources(db: Db, at: datetime) -> list[tuple[str, str, str, str]]:
    """Fail each such source in the poll that began `at`. Returns its name, old and new outcome, and error."""
    params = {"at": at, "problems": list(PROBLEMS), "most_polls": MOST_FAILURES, "problem": _PROBLEM}
    with db.transaction():
        stuck = db.all(tuple[str, str, str, str], _FAIL_STUCK, params)
        for name, _, outcome, error in stuck:
            db.execute("UPDATE poll_outcomes SET sources = array_remove(sources, %s) WHERE polled_at = %s", [name, at])
            db.execute("INSERT INTO poll_outcomes VALUES (%s, %s, %s, %s)", [at, outcome, error, [name]])
        if stuck:
            db.execute("DELETE FROM poll_outcomes WHERE polled_at = %s AND sources = '{}'", [at])
    return stuck


def with_wrappers_tried(settings: IngestSettings, batch: Sequence[Polled]) -> list[Polled]:
    """The readings, with a failure for each source of which no sampled wrapper resolves. Nothing is stored."""
    from newsposts_dagster.clients.http.fetch import Fetcher

    async def try_all() -> list[Polled]:
        async with Fetcher(settings.trusted_hosts) as fetcher:
            return await asyncio.gather(*(_tried(fetcher, *polled) for polled in batch))

    return asyncio.run(try_all())


async def _tried(fetcher: "Fetcher", source: Source, reading: Reading) -> Polled:
    from newsposts_dagster.clients.http.fetch import FetchError

    result = reading
    for entry in [entry for entry in reading.entries if entry.unresolved][:SAMPLE]:
        try:
            await resolve(fetcher, entry.link, source.host, source.google_news_url)
        except Throttled as block:
            return source, replace(reading, outcome="throttled", error=_PROBLEM + explain(block))
        except FetchError as error:
            result = replace(reading, outcome="failed", error=_PROBLEM + explain(error))
        else:
            return source, reading
    return source, result


# A wrapper that has not been asked about yet is no fault, until the story has waited for several polls.
_FAIL_STUCK = """
WITH answered AS (
    SELECT source, outcome FROM source_polls WHERE polled_at = %(at)s AND outcome::text <> ALL(%(problems)s)
), waiting AS (
    UPDATE unresolved_entries u SET polls = u.polls + 1
    FROM unresolved_entries same, LATERAL (SELECT source, baseline FROM entries WHERE id = same.entry_id LIMIT 1) AS e
         JOIN answered a USING (source)
    WHERE same.entry_id = u.entry_id
    RETURNING u.*, e.source, e.baseline, a.outcome
), stuck AS (
    SELECT source, outcome AS was, bool_or(blocked) AS blocked, max(polls) AS polls,
           (array_agg(error ORDER BY blocked DESC, error IS NULL, entry_id DESC))[1] AS error
    FROM waiting WHERE NOT isolated AND (error IS NOT NULL OR NOT baseline AND polls >= %(most_polls)s)
    GROUP BY source, outcome
)
UPDATE sources s
SET outcome = CASE WHEN stuck.blocked THEN 'throttled' ELSE 'failed' END::source_outcome, failures = stuck.polls,
    error = %(problem)s || coalesce(stuck.error, 'each poll runs out of time before it reaches them')
FROM stuck WHERE s.name = stuck.source
RETURNING s.name, stuck.was::text, s.outcome::text, s.error
"""
