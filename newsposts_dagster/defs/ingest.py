"""From sources to flagged items."""

import dagster as dg

from newsposts_dagster.core.text import count
from newsposts_dagster.defs.reporting import Results, check_specs, materialised
from newsposts_dagster.defs.resources import GROUP, HOURLY, Newsroom
from newsposts_dagster.defs.tables import ENTRIES, FLAGS, ITEMS
from newsposts_dagster.ingest.identity.claim import claim_entries
from newsposts_dagster.ingest.poll import Poll, poll
from newsposts_dagster.reports.checks import Offender, check_claims
from newsposts_dagster.runtime.dagster.run_tags import POLL_TAG
from newsposts_dagster.store.runs import was_polled
from newsposts_dagster.triage.duplicates import flag_duplicates, model_problem
from newsposts_dagster.triage.relevance import judge_relevance
from newsposts_dagster.triage.source_weights import update_standing


@dg.asset(
    partitions_def=HOURLY,
    kinds={"rss", "postgres"},
    group_name=GROUP,
    metadata=ENTRIES.definition,
    check_specs=check_specs("raw_feed_items", "sources_read", partitions=HOURLY),
)
def raw_feed_items(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """Each entry that a source showed for the first time in this hour. Only the current hour fetches."""
    with newsroom.stage(context) as stage:
        db, run = stage.db, stage.run
        polled = poll(db, stage.config, run, everything=context.run.tags.get(POLL_TAG) != "due") if run.live else Poll()
        stage.rows = polled.entries
        if run.live:
            summary = polled.summary
        elif was_polled(db, run.partition):
            summary = "This hour has passed, so nothing was fetched; its entries are those stored at the time."
        else:
            summary = "This hour was never polled, and sources cannot be asked about the past."
        yield materialised(
            ENTRIES.report(db, run.params),
            rows=stage.rows,
            summary=summary,
            offenders={"sources_read": [Offender(*problem) for problem in polled.problems.items()]},
        )


@dg.asset(
    partitions_def=HOURLY,
    deps=[raw_feed_items],
    kinds={"postgres"},
    group_name=GROUP,
    metadata=ITEMS.definition,
    check_specs=check_specs("claimed_items", "uniqueness", partitions=HOURLY),
)
def claimed_items(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """One row per story, claimed once however many sources carry it, with its status and the reason for it."""
    with newsroom.stage(context) as stage:
        claimed = claim_entries(stage.db, stage.config, stage.run)
        stage.rows = claimed.total()
        words = {"baseline": "there before their source's first poll", "stale": "older than max_age"}
        kinds = ", ".join(f"{number:,} {words.get(status, status)}" for status, number in claimed.most_common())
        yield materialised(
            ITEMS.report(stage.db, stage.run.params),
            rows=stage.rows,
            summary=f"Claimed {count(stage.rows, 'story', 'stories')}: {kinds}." if claimed else "No new stories.",
            offenders=check_claims(stage.db, stage.run),
        )


@dg.asset(
    partitions_def=HOURLY,
    deps=[claimed_items],
    kinds={"onnx", "postgres"},
    group_name=GROUP,
    metadata=FLAGS.definition,
    check_specs=check_specs("near_duplicate_flags", "sentence_model", partitions=HOURLY),
)
def near_duplicate_flags(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """Items that look like the same event as one from the last 14 days. A flag informs the editor and drops nothing."""
    with newsroom.stage(context) as stage:
        update_standing(stage.db, {source.label: source.weight for source in stage.config.sources})
        judged = judge_relevance(stage.db, stage.config, stage.run)
        result = flag_duplicates(stage.db, stage.config, stage.run)
        stage.rows, problem = result.flagged, model_problem(stage.db)
        yield materialised(
            FLAGS.report(stage.db, stage.run.params),
            rows=stage.rows,
            summary=f"{judged.summary} {result.summary}".strip(),
            offenders={"sentence_model": [Offender("duplicates.sentence_model", problem)] if problem else []},
        )
