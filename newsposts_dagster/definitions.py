"""The Dagster code location."""

import dagster as dg

from newsposts_dagster.defs import (
    aftercare,
    decisions,
    digest,
    health,
    ingest,
    posts,
    recovery,
    review,
    review_email,
    upkeep,
)
from newsposts_dagster.defs.jobs import COLLECT_DECISIONS, POLL
from newsposts_dagster.defs.resources import Newsroom

defs = dg.Definitions.merge(
    dg.Definitions(
        assets=dg.load_assets_from_modules([ingest, review, decisions]),
        jobs=[POLL, COLLECT_DECISIONS],
        schedules=[recovery.poll_schedule],
        sensors=[
            decisions.decisions_sensor,
            recovery.recovery_sensor,
            recovery.failure_sensor,
            review_email.review_email_sensor,
        ],
        resources={"newsroom": Newsroom()},
        executor=dg.in_process_executor,  # backfills use this one, and a process per step is five times slower
    ),
    posts.definitions(),
    aftercare.definitions(),
    digest.definitions(),
    health.definitions(),
    upkeep.definitions(),
)
