"""From flagged items to drafts, reviews and decisions, and the sensor that emails reviews."""

from contextlib import nullcontext, suppress

import dagster as dg

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import count
from newsposts_dagster.defs.jobs import asset_job
from newsposts_dagster.defs.reporting import StageReport
from newsposts_dagster.defs.resources import Stage, stage_asset
from newsposts_dagster.defs.scopes import Scopes
from newsposts_dagster.defs.ticks import ticking
from newsposts_dagster.doors.slack.review_pass import review_pass
from newsposts_dagster.drafting.stage import draft_a_few, draft_items
from newsposts_dagster.reports.asset_tables import DECISIONS, DRAFTS, REVIEWS
from newsposts_dagster.reports.checks import check_drafts
from newsposts_dagster.reports.run_summaries import decisions_since, latest_decision_id, reviews_asked
from newsposts_dagster.review.ask_while_drafting import asking_meanwhile
from newsposts_dagster.review.email.sending import mail_reviews
from newsposts_dagster.review.passes import ask_editors
from newsposts_dagster.runtime.dagster.names import Names, prefixed
from newsposts_dagster.runtime.health.monitor import beat
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.store.items import expire_unasked
from newsposts_dagster.triage.duplicates import release_sentence_model


def _will_run(stage: Stage, asset: str) -> bool:
    """A run may be launched for some of the poll's assets only."""
    steps = stage.context.run.step_keys_to_execute or stage.context.job_def.graph.node_names()
    return Names(stage.home.name).job(asset) in steps


def offer_a_few(stage: Stage) -> None:
    """So that editors need not wait until a whole burst has been compared. The later steps report on failures."""
    if stage.run.live and stage.run.share == 0 and _will_run(stage, "drafts") and _will_run(stage, "review_requests"):
        release_sentence_model()
        with suppress(Outage):
            if draft_a_few(stage.db, stage.config.at_home(stage.home.path), stage.run, stage.config.review):
                ask_editors(stage.db, stage.config, may_block=False, store=stage.home.store)


@stage_asset(
    DRAFTS,
    "openai",
    partitions="hourly",
    deps=["near_duplicate_flags"],
    checks=["schema", "source_link", "grounding", "all_drafted"],
)
def drafts(stage: Stage) -> StageReport:
    """One post per story and channel, drafted as the review queue has room. A rerun drafts only what is missing."""
    settings = stage.config.at_home(stage.home.path)  # under `up`, the config is a copy in another folder
    release_sentence_model()  # images will need its memory
    with asking_meanwhile(stage.home.store, stage.config) if _will_run(stage, "review_requests") else nullcontext():
        result = draft_items(stage.db, settings, stage.run, stage.config.review)
    if result.outages:
        raise Outage(f"{count(len(result.outages), 'story', 'stories')} not drafted: {result.outages[0]}")
    return StageReport(result.drafted, result.summary, check_drafts(stage.db, stage.run))


@stage_asset(REVIEWS, "slack", partitions="hourly", deps=["drafts"])
def review_requests(stage: Stage) -> StageReport:
    """One request to the editors per revision, as a Slack card where Slack is set up. A rerun never asks again.

    Each goes out as soon as its draft is ready. This step sends what is left, and reports on them all.
    """
    asked = reviews_asked(stage.db, stage.run.id) + ask_editors(stage.db, stage.config, store=stage.home.store)
    if stage.run.live and stage.config.heartbeat_url:
        beat(stage.config.heartbeat_url)
    where = "in Slack" if stage.config.slack else "at the desk or newsposts review list"
    return StageReport(asked, f"Asked for {count(asked, 'decision')}, {where}." if asked else "")


@stage_asset(DECISIONS, "slack", deps=["review_requests"])
def decisions(stage: Stage) -> StageReport:
    """Every approval, rejection and timeout, append-only. A sensor keeps it current."""
    before = latest_decision_id(stage.db)
    review_pass(stage.db, stage.config, newsrooms=stage.home.main.config.all_newsrooms)
    return StageReport(*decisions_since(stage.db, before))


def _mail(home: Home, db: Db) -> str:
    expire_unasked(db, home.config.max_age)
    try:
        asked = mail_reviews(home.store, db, home.config, may_block=False)
    except Outage as error:
        return str(error)
    return f"Asked for {count(asked, 'decision')} by email."


def definitions(scopes: Scopes) -> dg.Definitions:
    # A sensor of its own, so that a slow mail server never delays a post.
    @dg.sensor(
        name=prefixed("review_email_sensor"), minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING
    )
    def review_email_sensor() -> dg.SkipReason:
        """Emails the reviews that came between polls, that waited for review hours, or that an outage held up."""
        with ticking("review_email_sensor", scopes) as tick:
            said = tick.each(_mail, [name for name, home in tick.homes.items() if home.config.mailed_editors])
        return dg.SkipReason(" ".join(dict.fromkeys(said.values())) or "No editor is asked by email.")

    collect = asset_job(
        prefixed("collect_decisions"),
        [scope.asset("decisions") for scope in scopes.values()],
        "Read Slack once and time out what is overdue, as the sensor does all the time.",
    )
    assets = [stage(scope) for scope in scopes.values() for stage in (drafts, review_requests, decisions)]
    return dg.Definitions(assets=assets, jobs=[collect], sensors=[review_email_sensor])
