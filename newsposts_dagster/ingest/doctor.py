"""Whether each source can be read."""

import asyncio
from collections.abc import Sequence

from newsposts_dagster.clients.http.fetch import Fetcher, FetchError
from newsposts_dagster.core.diagnosis import Diagnosis
from newsposts_dagster.core.text import count, explain
from newsposts_dagster.ingest.feeds.resolve_wrappers import UNRESOLVABLE
from newsposts_dagster.ingest.feeds.wrappers import Throttled, resolve
from newsposts_dagster.ingest.reader import Polled, read_sources
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.sources.base import PROBLEMS, Reading, Source

SAMPLE = 3  # wrappers tried for each source


def examine_sources(settings: IngestSettings) -> list[Diagnosis]:
    """Reads every source afresh, and stores nothing."""
    if not settings.sources:
        return [Diagnosis("sources", "warning", "none yet; add a feed under `sources` in newsposts.yaml")]
    found: list[Diagnosis] = []

    async def examine(batch: Sequence[Polled]) -> None:
        async with Fetcher(settings.trusted_hosts) as fetcher:
            found.extend(await asyncio.gather(*(_diagnose(fetcher, *polled) for polled in batch)))

    read_sources(settings, settings.sources, {}, lambda batch: asyncio.run(examine(batch)))
    return sorted(found, key=lambda diagnosis: diagnosis.subject)


async def _diagnose(fetcher: Fetcher, source: Source, reading: Reading) -> Diagnosis:
    subject = f"source {source.label}"
    if problem := await _wrapper_problem(fetcher, source, reading):
        return Diagnosis(subject, "broken", problem)
    if reading.outcome in PROBLEMS:
        return Diagnosis(subject, "broken", f"{reading.outcome}: {reading.error}")
    found = (reading.cursor or {}).get("url")
    facts = count(len(reading.entries), "entry", "entries"), found and f"read from {found}", reading.error
    detail = "; ".join(filter(None, facts))
    return Diagnosis(subject, "ok" if reading.entries else "warning", detail)


async def _wrapper_problem(fetcher: Fetcher, source: Source, reading: Reading) -> str | None:
    """None if the source has no wrappers, or a sampled one resolves."""
    problem = None
    for entry in [entry for entry in reading.entries if entry.unresolved][:SAMPLE]:
        try:
            await resolve(fetcher, entry.link, source.host, source.google_news_url)
        except Throttled as block:
            return f"throttled: {UNRESOLVABLE}{explain(block)}"
        except FetchError as error:
            problem = f"failed: {UNRESOLVABLE}{explain(error)}"
        else:
            return None
    return problem
