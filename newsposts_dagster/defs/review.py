"""From flagged items to an editor's queue."""

from contextlib import nullcontext

import dagster as dg

from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import count
from newsposts_dagster.defs.reporting import Results
from newsposts_dagster.defs.resources import HOURLY, Newsroom, stage_asset
from newsposts_dagster.drafting.stage import draft_items
from newsposts_dagster.reports.asset_tables import DRAFTS, REVIEWS
from newsposts_dagster.reports.checks import check_drafts
from newsposts_dagster.reports.run_summaries import reviews_asked
from newsposts_dagster.review.ask_while_drafting import asking_meanwhile
from newsposts_dagster.review.email.sending import mail_reviews
from newsposts_dagster.review.passes import ask_editors
from newsposts_dagster.runtime.health.heartbeat import beat
from newsposts_dagster.store.items import expire_unasked
from newsposts_dagster.triage.duplicates import release_sentence_model


def _will_ask(context: dg.AssetExecutionContext) -> bool:
    """A run that was launched for `drafts` alone asks nobody."""
    steps = context.run.step_keys_to_execute or context.job_def.graph.node_names()
    return review_requests.op.name in steps


@stage_asset(
    DRAFTS,
    "openai",
    partitions=HOURLY,
    deps=["near_duplicate_flags"],
    checks=["schema", "source_link", "grounding", "all_drafted"],
)
def drafts(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """One post per story and channel, drafted as the review queue has room. A rerun drafts only what is missing."""
    with newsroom.stage(context) as stage:
        settings = stage.config.at_home(stage.home.path)  # under `up`, the config is a copy in another folder
        release_sentence_model()  # images will need its memory
        with asking_meanwhile(stage.home.store, stage.config) if _will_ask(context) else nullcontext():
            result = draft_items(stage.db, settings, stage.run, stage.config.review)
        if result.outages:
            raise Outage(f"{count(len(result.outages), 'story', 'stories')} not drafted: {result.outages[0]}")
        yield stage.result(DRAFTS, result.drafted, result.summary, check_drafts(stage.db, stage.run))


@stage_asset(REVIEWS, "slack", partitions=HOURLY, deps=[drafts])
def review_requests(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """One request to the editors per revision, as a Slack card where Slack is set up. A rerun never asks again.

    Each goes out as soon as its draft is ready. This step sends what is left, and reports on them all.
    """
    with newsroom.stage(context) as stage:
        asked = reviews_asked(stage.db, stage.run.id) + ask_editors(stage.db, stage.config, store=stage.home.store)
        if stage.run.live and stage.config.heartbeat_url:
            beat(stage.config.heartbeat_url)
        where = "in Slack" if stage.config.slack else "at the desk or newsposts review list"
        yield stage.result(REVIEWS, asked, f"Asked for {count(asked, 'decision')}, {where}." if asked else "")


# A sensor of its own, so that a slow mail server never delays a post.
@dg.sensor(minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
def review_email_sensor(newsroom: Newsroom) -> dg.SkipReason:
    """Emails the reviews that came between polls, that waited for review hours, or that an outage held up."""
    home = newsroom.home
    with newsroom.tick("review_email_sensor") as db:
        expire_unasked(db, home.config.max_age)
        try:
            asked = mail_reviews(home.store, db, home.config, patient=False)
        except Outage as error:
            return dg.SkipReason(str(error))
    return dg.SkipReason(f"Asked for {count(asked, 'decision')} by email.")
