"""From sources to flagged items."""

import dagster as dg

from newsposts_dagster.core.diagnosis import Offender
from newsposts_dagster.defs.reporting import Results
from newsposts_dagster.defs.resources import HOURLY, Newsroom, stage_asset
from newsposts_dagster.ingest.identity.claim import claim_entries
from newsposts_dagster.ingest.poll import Poll, poll
from newsposts_dagster.reports.asset_tables import ENTRIES, FLAGS, ITEMS
from newsposts_dagster.reports.checks import check_claims
from newsposts_dagster.reports.run_summaries import claimed_summary
from newsposts_dagster.runtime.dagster.run_tags import POLL_TAG
from newsposts_dagster.store.runs import was_polled
from newsposts_dagster.triage.duplicates import flag_duplicates, model_problem
from newsposts_dagster.triage.relevance import judge_relevance
from newsposts_dagster.triage.source_weights import update_standing


@stage_asset(ENTRIES, "rss", partitions=HOURLY, checks=["sources_read"])
def raw_feed_items(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """Each entry that a source showed for the first time in this hour. Only the current hour fetches."""
    with newsroom.stage(context) as stage:
        db, run = stage.db, stage.run
        polled = poll(db, stage.config, run, everything=context.run.tags.get(POLL_TAG) != "due") if run.live else Poll()
        if run.live:
            summary = polled.summary
        elif was_polled(db, run.partition):
            summary = "This hour has passed, so nothing was fetched; its entries are those stored at the time."
        else:
            summary = "This hour was never polled, and sources cannot be asked about the past."
        unread = [Offender(source, problem) for source, problem in polled.problems.items()]
        yield stage.result(ENTRIES, polled.entries, summary, {"sources_read": unread})


@stage_asset(ITEMS, partitions=HOURLY, deps=[raw_feed_items], checks=["uniqueness"])
def claimed_items(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """One row per story, claimed once however many sources carry it, with its status and the reason for it."""
    with newsroom.stage(context) as stage:
        claimed = claim_entries(stage.db, stage.config, stage.run)
        yield stage.result(ITEMS, claimed.total(), claimed_summary(claimed), check_claims(stage.db, stage.run))


@stage_asset(FLAGS, "onnx", partitions=HOURLY, deps=[claimed_items], checks=["sentence_model"])
def near_duplicate_flags(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """Items that look like the same event as one from the last 14 days. A flag informs the editor and drops nothing."""
    with newsroom.stage(context) as stage:
        update_standing(stage.db, {source.label: source.weight for source in stage.config.sources})
        judged = judge_relevance(stage.db, stage.config, stage.run)
        result = flag_duplicates(stage.db, stage.config, stage.run)
        problem = model_problem(stage.db)
        offenders = {"sentence_model": [Offender("duplicates.sentence_model", problem)] if problem else []}
        yield stage.result(FLAGS, result.flagged, f"{judged.summary} {result.summary}".strip(), offenders)
