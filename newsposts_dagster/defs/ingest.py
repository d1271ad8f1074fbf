"""From sources to flagged items."""

from newsposts_dagster.core.diagnosis import Offender
from newsposts_dagster.defs.reporting import StageReport
from newsposts_dagster.defs.resources import HOURLY, Stage, stage_asset
from newsposts_dagster.ingest.identity.claim import claim_entries
from newsposts_dagster.ingest.poll import Poll, poll
from newsposts_dagster.reports.asset_tables import ENTRIES, FLAGS, ITEMS
from newsposts_dagster.reports.checks import check_claims
from newsposts_dagster.reports.run_summaries import claimed_summary, past_hour_summary
from newsposts_dagster.runtime.dagster.run_tags import POLL_TAG
from newsposts_dagster.triage.stage import triage_items


@stage_asset(ENTRIES, "rss", partitions=HOURLY, checks=["sources_read"])
def raw_feed_items(stage: Stage) -> StageReport:
    """Each entry that a source showed for the first time in this hour. Only the current hour fetches."""
    db, run = stage.db, stage.run
    polled = (
        poll(db, stage.config, run, everything=stage.context.run.tags.get(POLL_TAG) != "due") if run.live else Poll()
    )
    summary = polled.summary if run.live else past_hour_summary(db, run.partition)
    unread = [Offender(source, problem) for source, problem in polled.problems.items()]
    return StageReport(polled.entries, summary, {"sources_read": unread})


@stage_asset(ITEMS, partitions=HOURLY, deps=["raw_feed_items"], checks=["uniqueness"])
def claimed_items(stage: Stage) -> StageReport:
    """One row per story, claimed once however many sources carry it, with its status and the reason for it."""
    claimed = claim_entries(stage.db, stage.config, stage.run)
    return StageReport(claimed.total(), claimed_summary(claimed), check_claims(stage.db, stage.run))


@stage_asset(FLAGS, "onnx", partitions=HOURLY, deps=["claimed_items"], checks=["sentence_model"])
def near_duplicate_flags(stage: Stage) -> StageReport:
    """Items that look like the same event as one from the last 14 days. A flag informs the editor and drops nothing."""
    done = triage_items(
        stage.db, stage.config, stage.run, {source.label: source.weight for source in stage.config.sources}
    )
    unloaded = [Offender("duplicates.sentence_model", done.model_problem)] if done.model_problem else []
    return StageReport(done.flagged, done.summary, {"sentence_model": unloaded})
