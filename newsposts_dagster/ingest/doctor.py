"""Whether each source can be read."""

from newsposts_dagster.core.diagnosis import Diagnosis
from newsposts_dagster.core.text import count
from newsposts_dagster.ingest.feeds.wrapper_health import with_wrappers_tried
from newsposts_dagster.ingest.reader import read_sources
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.sources.base import PROBLEMS, Reading, Source


def _diagnose(source: Source, reading: Reading) -> Diagnosis:
    subject = f"source {source.label}"
    if reading.outcome in PROBLEMS:
        return Diagnosis(subject, "broken", f"{reading.outcome}: {reading.error}")
    detail = "; ".join(filter(None, (count(len(reading.entries), "entry", "entries"), reading.error)))
    return Diagnosis(subject, "ok" if reading.entries else "warning", detail)


def examine_sources(settings: IngestSettings) -> list[Diagnosis]:
    """Reads every source afresh, and stores nothing."""
    if not settings.sources:
        return [Diagnosis("sources", "warning", "none yet; add a feed under `sources` in newsposts.yaml")]
    found: list[Diagnosis] = []
    read_sources(
        settings,
        settings.sources,
        {},
        lambda batch: found.extend(_diagnose(*polled) for polled in with_wrappers_tried(settings, batch)),
    )
    return sorted(found, key=lambda diagnosis: diagnosis.subject)
