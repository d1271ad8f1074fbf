"""The Dagster code location."""

import dagster as dg

from newsposts_dagster.defs import decisions, digest, health, ingest, metrics_and_audit, posts, recovery, review, upkeep
from newsposts_dagster.defs.resources import Newsroom, in_own_instance
from newsposts_dagster.defs.scopes import load_scopes
from newsposts_dagster.runtime.home import current_home


def build() -> dg.Definitions:
    """From the config as it is now."""
    scopes = load_scopes(current_home())
    parts = (ingest, review, decisions, recovery, posts, metrics_and_audit, digest, health, upkeep)
    return dg.Definitions.merge(
        dg.Definitions(
            resources={"newsposts": Newsroom()},
            # For backfills. It would also apply to any definitions that these are merged with.
            executor=dg.in_process_executor if in_own_instance() else None,
        ),
        *(part.definitions(scopes) for part in parts),
    )


defs = build()
