"""Each source's health, interval and push state, as `sources` lists them."""

from datetime import timedelta
from typing import Any

from newsposts_dagster.core.clock import spell
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.secrets import masked_address
from newsposts_dagster.ingest import health
from newsposts_dagster.ingest.push.status import push_states
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.source_state import interval_of, known_sources

_STORED = ("outcome", "error", "polled_at", "last_new_at", "retry_after")


def source_rows(db: Db, settings: IngestSettings) -> list[dict[str, Any]]:
    known, troubles = known_sources(db, settings), health.troubles(db, settings)
    recent, push = health.recent_outcomes(db, timedelta(days=1)), push_states(db, settings, known)
    return [
        {
            "name": source.label,
            "url": masked_address(source.address),
            **{key: getattr(row, key, None) for key in _STORED},
            "failures": row.failures if row else 0,
            "moved_to": masked_address(row.cursor["url"]) if row and "url" in row.cursor else None,
            "alert": health.describe(troubles[source.label], settings) if row and source.label in troubles else None,
            "last_day": recent.get(source.label, {}),
            "every": spell(interval_of(settings, source, row)),
            "push": push[source.label]._asdict(),
        }
        for source in settings.sources
        for row in [known.get(source.label)]
    ]
