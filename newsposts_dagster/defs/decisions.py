"""What editors decided, and the sensor that collects it and requests publishing."""

import dagster as dg

from newsposts_dagster.core.errors import Outage
from newsposts_dagster.defs.jobs import PUBLISH
from newsposts_dagster.defs.posts import KEYS, publish_request
from newsposts_dagster.defs.reporting import Results, table_preview
from newsposts_dagster.defs.resources import Newsroom, stage_asset
from newsposts_dagster.doors.slack.controls import controls
from newsposts_dagster.publishing.dispatcher import tidy
from newsposts_dagster.reports.asset_tables import DECISIONS
from newsposts_dagster.reports.run_summaries import decisions_since, latest_decision_id
from newsposts_dagster.review.passes import review_pass
from newsposts_dagster.runtime.dagster.run_tags import HOME_TAG, home_tag
from newsposts_dagster.store.runs import record_success


@stage_asset(DECISIONS, "slack", deps=["review_requests"])
def decisions(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """Every approval, rejection and timeout, append-only. A sensor keeps it current."""
    with newsroom.stage(context) as stage:
        before = latest_decision_id(stage.db)
        review_pass(stage.db, stage.config, controls(stage.config))
        yield stage.result(DECISIONS, *decisions_since(stage.db, before))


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
            review_pass(db, home.config, controls(home.config), patient=False)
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
