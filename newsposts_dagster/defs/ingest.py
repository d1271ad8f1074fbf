"""From sources to flagged items."""

import dagster as dg

from newsposts_dagster.core.clock import parse_time
from newsposts_dagster.core.diagnosis import Offender
from newsposts_dagster.core.text import count
from newsposts_dagster.defs.reporting import StageReport
from newsposts_dagster.defs.resources import Stage, stage_asset
from newsposts_dagster.defs.review import offer_a_few
from newsposts_dagster.defs.scopes import Scopes
from newsposts_dagster.ingest.identity.claim import claim_entries
from newsposts_dagster.ingest.poll import Poll
from newsposts_dagster.ingest.sources.base import PROBLEMS
from newsposts_dagster.reports.asset_tables import ENTRIES, FLAGS, ITEMS
from newsposts_dagster.reports.checks import check_claims, sources_unread_in
from newsposts_dagster.reports.run_summaries import claimed_summary, past_hour_summary
from newsposts_dagster.runtime.dagster.run_tags import BEGAN_TAG, POLL_TAG
from newsposts_dagster.runtime.polling import poll_newsroom, unread_sources
from newsposts_dagster.triage.stage import triage_items


@stage_asset(ENTRIES, "rss", partitions="hourly", checks=["sources_read"])
def raw_feed_items(stage: Stage) -> StageReport:
    """Each entry that a source showed for the first time in this hour. Only the current hour fetches."""
    db, run, tags = stage.db, stage.run, stage.context.run.tags
    if not run.live:
        polled = Poll(problems=sources_unread_in(db, run.partition, PROBLEMS))
        summary = past_hour_summary(db, run.partition)
    elif tags.get(POLL_TAG) == "none":
        polled = Poll(problems=unread_sources(db, stage.home))
        failing = count(len(polled.problems), "source")
        summary = f"This run fetched nothing, and finished what was waiting. At their last poll, {failing} failed."
    else:
        began = parse_time(tags.get(BEGAN_TAG))
        polled = poll_newsroom(stage.home, db, run, everything=tags.get(POLL_TAG) != "due", began=began)
        summary = polled.summary
        polled.problems = unread_sources(db, stage.home) | polled.problems  # those that were not due are still broken
    unread = [Offender(source, problem) for source, problem in polled.problems.items()]
    return StageReport(polled.entries, summary, {"sources_read": unread})


@stage_asset(ITEMS, partitions="hourly", deps=["raw_feed_items"], checks=["uniqueness"])
def claimed_items(stage: Stage) -> StageReport:
    """One row per story, claimed once however many sources carry it, with its status and the reason for it."""
    claimed = claim_entries(stage.db, stage.config, stage.run)
    return StageReport(claimed.total(), claimed_summary(claimed), check_claims(stage.db, stage.run))


@stage_asset(FLAGS, "onnx", partitions="hourly", deps=["claimed_items"], checks=["sentence_model"])
def near_duplicate_flags(stage: Stage) -> StageReport:
    """Items that look like the same event as one from the last 14 days. A flag informs the editor and drops nothing."""
    weights = {source.label: source.weight for source in stage.config.sources}
    done = triage_items(stage.db, stage.config, stage.run, weights, meanwhile=lambda: offer_a_few(stage))
    unloaded = [Offender("duplicates.sentence_model", done.model_problem)] if done.model_problem else []
    return StageReport(done.flagged, done.summary, {"sentence_model": unloaded})


def definitions(scopes: Scopes) -> dg.Definitions:
    stages = (raw_feed_items, claimed_items, near_duplicate_flags)
    return dg.Definitions(assets=[stage(scope) for scope in scopes.values() for stage in stages])
