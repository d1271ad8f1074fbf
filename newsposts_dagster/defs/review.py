"""From flagged items to drafts, reviews and decisions, and the sensors that keep reviews moving."""

from contextlib import nullcontext

import dagster as dg

from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import count
from newsposts_dagster.defs.jobs import PUBLISH
from newsposts_dagster.defs.posts import KEYS, publish_request
from newsposts_dagster.defs.reporting import StageReport, table_preview
from newsposts_dagster.defs.resources import HOURLY, Newsroom, Stage, stage_asset
from newsposts_dagster.doors.slack.review_pass import review_pass
from newsposts_dagster.drafting.stage import draft_items
from newsposts_dagster.publishing.dispatcher import tidy
from newsposts_dagster.reports.asset_tables import DECISIONS, DRAFTS, REVIEWS
from newsposts_dagster.reports.checks import check_drafts
from newsposts_dagster.reports.run_summaries import decisions_since, latest_decision_id, reviews_asked
from newsposts_dagster.review.ask_while_drafting import asking_meanwhile
from newsposts_dagster.review.email.sending import mail_reviews
from newsposts_dagster.review.passes import ask_editors
from newsposts_dagster.runtime.dagster.run_tags import HOME_TAG, home_tag
from newsposts_dagster.runtime.health.monitor import beat
from newsposts_dagster.store.items import expire_unasked
from newsposts_dagster.store.runs import record_success
from newsposts_dagster.triage.duplicates import release_sentence_model


def _will_ask(context: dg.AssetExecutionContext) -> bool:
    """A run that was launched for `drafts` alone asks nobody."""
    steps = context.run.step_keys_to_execute or context.job_def.graph.node_names()
    return "review_requests" in steps


@stage_asset(
    DRAFTS,
    "openai",
    partitions=HOURLY,
    deps=["near_duplicate_flags"],
    checks=["schema", "source_link", "grounding", "all_drafted"],
)
def drafts(stage: Stage) -> StageReport:
    """One post per story and channel, drafted as the review queue has room. A rerun drafts only what is missing."""
    settings = stage.config.at_home(stage.home.path)  # under `up`, the config is a copy in another folder
    release_sentence_model()  # images will need its memory
    with asking_meanwhile(stage.home.store, stage.config) if _will_ask(stage.context) else nullcontext():
        result = draft_items(stage.db, settings, stage.run, stage.config.review)
    if result.outages:
        raise Outage(f"{count(len(result.outages), 'story', 'stories')} not drafted: {result.outages[0]}")
    return StageReport(result.drafted, result.summary, check_drafts(stage.db, stage.run))


@stage_asset(REVIEWS, "slack", partitions=HOURLY, deps=["drafts"])
def review_requests(stage: Stage) -> StageReport:
    """One request to the editors per revision, as a Slack card where Slack is set up. A rerun never asks again.

    Each goes out as soon as its draft is ready. This step sends what is left, and reports on them all.
    """
    asked = reviews_asked(stage.db, stage.run.id) + ask_editors(stage.db, stage.config, store=stage.home.store)
    if stage.run.live and stage.config.heartbeat_url:
        beat(stage.config.heartbeat_url)
    where = "in Slack" if stage.config.slack else "at the desk or newsposts review list"
    return StageReport(asked, f"Asked for {count(asked, 'decision')}, {where}." if asked else "")


# A sensor of its own, so that a slow mail server never delays a post.
@dg.sensor(minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
def review_email_sensor(newsroom: Newsroom) -> dg.SkipReason:
    """Emails the reviews that came between polls, that waited for review hours, or that an outage held up."""
    home = newsroom.home
    with newsroom.tick("review_email_sensor") as db:
        expire_unasked(db, home.config.max_age)
        try:
            asked = mail_reviews(home.store, db, home.config, may_block=False)
        except Outage as error:
            return dg.SkipReason(str(error))
    return dg.SkipReason(f"Asked for {count(asked, 'decision')} by email.")


@stage_asset(DECISIONS, "slack", deps=["review_requests"])
def decisions(stage: Stage) -> StageReport:
    """Every approval, rejection and timeout, append-only. A sensor keeps it current."""
    before = latest_decision_id(stage.db)
    review_pass(stage.db, stage.config)
    return StageReport(*decisions_since(stage.db, before))


@dg.sensor(
    job=PUBLISH if KEYS else None,
    minimum_interval_seconds=1,  # Dagster's loop turns every 5 s, and an interval of 5 would miss every other turn
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def decisions_sensor(context: dg.SensorEvaluationContext, newsroom: Newsroom) -> dg.SensorResult:
    """Reads the review channel, times out overdue reviews, and launches the publish job when a post is due."""
    home, idle = newsroom.home, "No post is due."
    with newsroom.tick("decisions_sensor") as db:
        tidy(db, home.config)
        try:
            review_pass(db, home.config, may_block=False)
            record_success(db, "decisions", None)
        except Outage as error:  # approved posts go out all the same
            idle = str(error)
        seen, latest = int(context.cursor or 0), latest_decision_id(db)
        events = []
        if latest != seen:
            rows, summary = decisions_since(db, seen)
            facts = {"rows": rows, "summary": summary, **table_preview(db, DECISIONS), HOME_TAG: home_tag(db)}
            events.append(dg.AssetMaterialization(decisions.key, metadata=facts))
        requests = publish_request(context.instance, db, home)
    return dg.SensorResult(requests, None if requests else idle, str(latest), asset_events=events)
