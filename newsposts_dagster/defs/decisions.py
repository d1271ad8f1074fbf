"""What editors decided, and the sensor that collects it and requests publishing."""

from typing import Any

import dagster as dg

from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import count
from newsposts_dagster.defs.jobs import PUBLISH
from newsposts_dagster.defs.posts import KEYS, publish_request
from newsposts_dagster.defs.reporting import Results, materialised
from newsposts_dagster.defs.resources import GROUP, Newsroom
from newsposts_dagster.defs.tables import DECISIONS
from newsposts_dagster.doors.slack.controls import controls
from newsposts_dagster.publishing.dispatcher import tidy
from newsposts_dagster.review.passes import review_pass
from newsposts_dagster.runtime.dagster.run_tags import HOME_TAG, home_tag
from newsposts_dagster.store.runs import record_success


def _latest(db: Db) -> int:
    return int(scalar(db, "SELECT coalesce(max(id), 0) FROM decisions"))


def _since(db: Db, decision_id: int) -> dict[str, Any]:
    query = "SELECT verdict, count(*) FROM decisions WHERE id > %s GROUP BY 1 ORDER BY 1"
    verdicts = dict(db.execute(query, [decision_id]).fetchall())
    rows = sum(verdicts.values())
    listed = ", ".join(f"{number} {verdict.replace('_', ' ')}" for verdict, number in verdicts.items())
    return {"rows": rows, "summary": f"Recorded {count(rows, 'decision')}: {listed}." if rows else ""}


@dg.asset(deps=["review_requests"], kinds={"slack", "postgres"}, group_name=GROUP, metadata=DECISIONS.definition)
def decisions(context: dg.AssetExecutionContext, newsroom: Newsroom) -> Results:
    """Every approval, rejection and timeout, append-only. A sensor keeps it current."""
    with newsroom.stage(context) as stage:
        before = _latest(stage.db)
        review_pass(stage.db, stage.config, controls(stage.config))
        yield materialised(DECISIONS.report(stage.db, {}), **_since(stage.db, before))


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
        seen, latest = int(context.cursor or 0), _latest(db)
        events = []
        if latest != seen:
            facts = _since(db, seen) | DECISIONS.report(db, {}) | {HOME_TAG: home_tag(db)}
            events.append(dg.AssetMaterialization(decisions.key, metadata=facts))
        requests = publish_request(context.instance, db, home)
    return dg.SensorResult(requests, None if requests else idle, str(latest), asset_events=events)
