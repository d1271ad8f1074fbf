"""The sensor that keeps reviews moving, and launches the publish job when a post is due."""

import json
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.newsrooms import MAIN
from newsposts_dagster.defs.posts import publish_job, publish_request
from newsposts_dagster.defs.reporting import table_preview
from newsposts_dagster.defs.scopes import Scopes
from newsposts_dagster.defs.ticks import Requests, Tick, alerting, launch, launching, ticking
from newsposts_dagster.doors.slack.review_pass import review_pass
from newsposts_dagster.publishing.dispatcher import tidy
from newsposts_dagster.reports.asset_tables import DECISIONS
from newsposts_dagster.reports.pending_work import Pending, pending_work
from newsposts_dagster.reports.run_summaries import decisions_since, latest_decision_id
from newsposts_dagster.review.deadlines import time_out
from newsposts_dagster.review.passes import ask_editors, tell_editors
from newsposts_dagster.runtime.dagster.names import prefixed
from newsposts_dagster.runtime.dagster.run_tags import HOME_TAG, ROWS_THIS_RUN, home_tag
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.runtime.rota import Rota, kept_connection
from newsposts_dagster.store import copies
from newsposts_dagster.store.runs import record_success

NAME = "decisions_sensor"
SLACK_READS = 4  # a tick, which is just inside Slack's 50 a minute
IDLE_TURNS = 2  # newsrooms with no Slack and nothing pending that a tick looks at all the same
SLACK_WAIT = 1.0  # seconds for which a tick waits for a newsroom's Slack; the pass goes on behind it


def keep_moving(home: Home, db: Db, *, read_slack: bool = True) -> str:
    """One newsroom's pass over its posts and reviews. Returns the outage that held it up, if any."""
    tidy(db, home.config)
    try:
        if read_slack:
            review_pass(db, home.config, may_block=False, newsrooms=home.main.config.all_newsrooms)
            record_success(db, "decisions", None)
        else:
            if not copies.is_held(db):
                time_out(db, home.config)
            ask_editors(db, home.config, may_block=False)
            tell_editors(db, home.config, may_block=False)
    except Outage as error:  # approved posts go out all the same
        return str(error)
    return ""


def _keep_moving_apart(home: Home, read_slack: bool) -> str:
    slot = 1 + list(home.newsrooms).index(home.name) % SLACK_READS
    with kept_connection(home.store, slot) as db, alerting(home, db, "review_pass"):
        return keep_moving(home, db, read_slack=read_slack)
    return ""


@dataclass
class _Passes:
    """Which newsrooms get a pass. One that talks to Slack has a thread, so that a slow answer holds up no other."""

    with_slack: Rota = field(default_factory=Rota)
    without_slack: Rota = field(default_factory=Rota)
    threads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(16, "review pass"))
    under_way: dict[str, Future[str]] = field(default_factory=dict)
    slow: set[str] = field(default_factory=set)

    def make(self, tick: Tick, pending: Mapping[str, Pending]) -> dict[str, str]:
        """By newsroom, what `keep_moving` returned, or nothing yet."""
        if not any(home.has_newsrooms for home in tick.homes.values()):
            return tick.each(keep_moving, step="review_pass")
        self.under_way = {name: future for name, future in self.under_way.items() if not future.done()}
        in_slack = [name for name in pending if tick.homes[name].config.slack and name not in self.under_way]
        reads = self.with_slack.take([name for name in in_slack if pending[name].cards], SLACK_READS - 1)
        others = [name for name in in_slack if name not in reads]
        reads += self.with_slack.take(others, SLACK_READS - len(reads))
        busy = [name for name, work in pending.items() if work.posts or work.reviews]
        started = {
            name: self.threads.submit(_keep_moving_apart, tick.homes[name], name in reads)
            for name in in_slack
            if name in reads or name in busy or pending[name].messages
        }
        self.under_way |= started
        plain = [name for name in pending if not tick.homes[name].config.slack]
        turns = {*busy, *self.without_slack.take(plain, IDLE_TURNS)}
        outages = tick.each(keep_moving, [name for name in plain if name in turns], "review_pass")
        wait([future for name, future in started.items() if name not in self.slow], SLACK_WAIT)
        for name, future in started.items():
            self.slow.add(name)
            future.add_done_callback(lambda done, name=name: self._note_end(name, done))  # type: ignore[misc]
            outages[name] = future.result() if future.done() else ""
        return outages

    def _note_end(self, name: str, done: Future[str]) -> None:
        if not done.exception() and not done.result():
            self.slow.discard(name)


def _seen(cursor: str | None) -> dict[str, int]:
    """Each newsroom's last reported decision. A lone number is main's."""
    with suppress(ValueError):
        return {MAIN: int(cursor or 0)}
    return dict(json.loads(cursor or "{}"))


def definitions(scopes: Scopes) -> dg.Definitions:
    passes, jobs = _Passes(), [publish_job(scope) for scope in scopes.values() if scope.posts]

    @dg.sensor(
        name=prefixed(NAME),
        jobs=jobs or None,
        minimum_interval_seconds=1,  # Dagster's loop turns every 5 s, and an interval of 5 would miss every other turn
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def decisions_sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Reads the review channels, times out overdue reviews, and launches a publish job when a post is due."""
        seen, events = _seen(context.cursor), []

        def publish(home: Home, db: Db) -> Requests:
            scope, latest = scopes[home.name], latest_decision_id(db)
            if latest != (before := seen.get(home.name, 0)):
                rows, summary = decisions_since(db, before)
                facts: dict[str, Any] = {ROWS_THIS_RUN: rows, "summary": summary, HOME_TAG: home_tag(db)}
                facts |= table_preview(home, db, DECISIONS)
                events.append(dg.AssetMaterialization(scope.asset("decisions"), metadata=facts))
                seen[home.name] = latest
            with launching():
                return publish_request(context.instance, scope, home, db) or outages.get(home.name, "")

        with ticking(NAME, scopes) as tick:
            pending = tick.each(lambda _, db: pending_work(db), step="pending_work")
            outages = passes.make(tick, pending)
            moved = [name for name, work in pending.items() if work.posts or work.latest_decision != seen.get(name, 0)]
            result = launch(tick.each(publish, dict.fromkeys([*moved, *outages])), "No post is due.")
        requests, reason = ([], result) if isinstance(result, dg.SkipReason) else (result, None)
        return dg.SensorResult(requests, reason, json.dumps(seen), asset_events=events)

    return dg.Definitions(jobs=jobs, sensors=[decisions_sensor])
