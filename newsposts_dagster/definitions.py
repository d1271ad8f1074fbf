"""The Dagster code location."""

import dagster as dg

from newsposts_dagster.defs import digest, health, ingest, metrics_and_audit, posts, recovery, review, upkeep
from newsposts_dagster.defs.jobs import COLLECT_DECISIONS, POLL
from newsposts_dagster.defs.resources import Newsroom, in_own_instance

defs = dg.Definitions.merge(
    dg.Definitions(
        assets=dg.load_assets_from_modules([ingest, review]),
        jobs=[POLL, COLLECT_DECISIONS],
        schedules=[recovery.poll_schedule],
        sensors=[
            review.decisions_sensor,
            recovery.recovery_sensor,
            recovery.failure_sensor,
            review.review_email_sensor,
        ],
        resources={"newsroom": Newsroom()},
        # For backfills. It would also apply to any definitions that these are merged with.
        executor=dg.in_process_executor if in_own_instance() else None,
    ),
    posts.definitions(),
    metrics_and_audit.definitions(),
    digest.definitions(),
    health.definitions(),
    upkeep.definitions(),
)
