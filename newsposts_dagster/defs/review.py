"""From flagged items to an editor's queue."""

from contextlib import nullcontext

import dagster as dg

from newsposts_dagster.core.database import scalar
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import count
from newsposts_dagster.defs.reporting import Results, check_specs, materialised
from newsposts_dagster.defs.resources import GROUP, HOURLY, Newsroom
from newsposts_dagster.defs.tables import DRAFTS, REVIEWS
from newsposts_dagster.drafting.queue import MOST_FAILURES
from newsposts_dagster.drafting.stage import draft_items
from newsposts_dagster.reports.checks import check_drafts
from newsposts_dagster.review.ask_while_drafting import asking_meanwhile
from newsposts_dagster.review.passes import ask_editors
from newsposts_dagster.runtime.health.heartbeat import beat
from newsposts_dagster.triage.duplicates import release_sentence_model


def _will_ask(context: dg.AssetExecutionContext) -> bool:
    """A run that was launched for `drafts` alone asks nobody."""
    steps = context.run.step_keys_to_execute or context.job_def.graph.node_names()
    return review_requests.op.name in steps


@dg.asset(
    partitions_def=HOURLY,
    deps=["near_duplicate_flags"],
    kinds={"openai", "postgres"},
    group_name=GROUP,
    metadata=DRAFTS.definition,
    check_specs=check_specs("drafts", "schema", "source_link", "grounding", "all_drafted", partitions=HOURLY),
)
def drafts(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """One post per story and channel, drafted as the review queue has room. A rerun drafts only what is missing."""
    with newsroom.stage(context) as stage:
        settings = stage.config.at_home(stage.home.path)  # under `up`, the config is a copy in another folder
        release_sentence_model()  # images will need its memory
        with asking_meanwhile(stage.home.store, stage.config) if _will_ask(context) else nullcontext():
            result = draft_items(stage.db, settings, stage.run, stage.config.review)
        stage.rows = result.drafted
        if result.outages:
            raise Outage(f"{count(len(result.outages), 'story', 'stories')} not drafted: {result.outages[0]}")
        yield materialised(
            DRAFTS.report(stage.db, stage.run.params),
            rows=stage.rows,
            summary=result.summary,
            offenders=check_drafts(stage.db, stage.run, MOST_FAILURES),
        )


@dg.asset(
    partitions_def=HOURLY, deps=[drafts], kinds={"slack", "postgres"}, group_name=GROUP, metadata=REVIEWS.definition
)
def review_requests(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """One request to the editors per revision, as a Slack card where Slack is set up. A rerun never asks again.

    Each goes out as soon as its draft is ready. This step sends what is left, and answers for them all.
    """
    with newsroom.stage(context) as stage:
        already = scalar(
            stage.db,
            """SELECT count(*) FROM revisions r JOIN reviews v ON v.revision_id = r.id
               WHERE r.run_id = %s AND asked_at IS NOT NULL""",
            [stage.run.id],
        )
        stage.rows = already + ask_editors(stage.db, stage.config, store=stage.home.store)
        if stage.run.live and stage.config.heartbeat_url:
            beat(stage.config.heartbeat_url)
        where = "in Slack" if stage.config.slack else "at the desk or newsposts review list"
        summary = f"Asked for {count(stage.rows, 'decision')}, {where}." if stage.rows else ""
        yield materialised(REVIEWS.report(stage.db, stage.run.params), rows=stage.rows, summary=summary)
