"""Under `up`, starts work the moment that it is stored. Each kind stands in for one sensor or schedule, asks what that
would ask, and launches the same job. Whatever it misses, the next tick finds."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import dagster as dg

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, is_locked
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import explain
from newsposts_dagster.defs import decisions, recovery
from newsposts_dagster.defs.posts import PUBLISH, publish_request
from newsposts_dagster.defs.recovery import BUSY, STARTED_AT_ONCE, Recovery, live_poll
from newsposts_dagster.defs.scopes import Scopes, load_scopes
from newsposts_dagster.defs.ticks import Requests, Tick, launching
from newsposts_dagster.ingest.schedule import next_push_at
from newsposts_dagster.review.passes import ask_editors, tell_editors
from newsposts_dagster.runtime.dagster.instance import UNFINISHED, is_live_poll, is_stopped, own_runs, unfinished_runs
from newsposts_dagster.runtime.dagster.launching import Launcher
from newsposts_dagster.runtime.dagster.run_tags import SCHEDULE_TAG, SENSOR_TAG, WOKEN_TAG
from newsposts_dagster.runtime.dagster.tables import LOCATION
from newsposts_dagster.runtime.health.automation import SENSORS, UP_LOCK
from newsposts_dagster.runtime.home import Home, current_home
from newsposts_dagster.runtime.rota import kept_connection
from newsposts_dagster.runtime.up.config_watch import definitions_shape
from newsposts_dagster.runtime.wake import Outcome, Wake, listen
from newsposts_dagster.store.timetable import WAITING

log = logging.getLogger(__name__)

# What can be woken, the most urgent first, and whose work it is.
AUTOMATION = {"publish": decisions.NAME, "poll": recovery.SCHEDULE, "review": decisions.NAME, "draft": recovery.SENSOR}
REVIEW_GAP = 1.0  # seconds between a newsroom's passes, so that a card which changes often is updated seldom
STARTING_FOR = timedelta(seconds=10)  # a poll of this age no longer counts against STARTED_AT_ONCE

Outcomes = Mapping[str, Outcome]  # by newsroom


@dataclass
class Waker:
    launcher: Launcher
    scopes: Scopes
    shape: object  # of the config that the definitions were built from
    _polled_for: dict[str, datetime] = field(default_factory=dict)
    _passes: dict[str, tuple[float, Future[None]]] = field(default_factory=dict)  # each one's start, and its end
    _threads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(16, "woken review pass"))

    def __post_init__(self) -> None:
        self._instance, self._recovery = self.launcher.instance, Recovery(self.scopes)

    @property
    def wakes(self) -> set[Wake]:
        return {Wake(what, name) for what in AUTOMATION for name in self.scopes}

    def serve(self, due: Collection[Wake]) -> dict[Wake, Outcome]:
        home = current_home()
        with kept_connection(home.store) as db:
            # While `up` is stopping, or waits to reload the definitions, it would soon kill what is started now.
            if not (self.launcher.is_ready and is_locked(db, UP_LOCK) and definitions_shape(home.config) == self.shape):
                return dict.fromkeys(due, Outcome(busy=True))
            return dict(self._serve(db, home.newsrooms, due))

    def _serve(self, db: Db, homes: Mapping[str, Home], due: Collection[Wake]) -> Iterator[tuple[Wake, Outcome]]:
        work: Mapping[str, Callable[[Tick], Outcomes]] = {
            "publish": lambda tick: tick.each(self._publish),
            "poll": lambda tick: tick.each(self._poll),
            "review": lambda tick: {name: self._review(home) for name, home in tick.homes.items()},
            "draft": self._draft,
        }
        for what, automation in AUTOMATION.items():
            woken = {wake.newsroom: homes[wake.newsroom] for wake in due if wake.what == what}
            if woken and not is_stopped(self._instance, LOCATION, automation):
                with launching():
                    outcomes = work[what](Tick(automation, db, woken))
                yield from ((Wake(what, name), outcome) for name, outcome in outcomes.items())

    def _launch(self, what: str, requests: Requests) -> None:
        automation = AUTOMATION[what]
        tags = {WOKEN_TAG: what, SENSOR_TAG if automation in SENSORS else SCHEDULE_TAG: automation}
        for request in requests if isinstance(requests, list) else ():
            self.launcher.launch(request, tags)

    def _publish(self, home: Home, db: Db) -> Outcome:
        scope = self.scopes[home.name]
        # Both are read first: a post may fall due, or a run end, while the channels are asked.
        next_at = db.first(datetime, f"SELECT min(due_at) FROM publish_log WHERE {WAITING} AND due_at > %s", [now()])
        under_way = unfinished_runs(self._instance, db, scope.job(PUBLISH))
        self._launch("publish", requests := publish_request(self._instance, scope, home, db))
        return Outcome(bool(under_way and not requests), next_at)

    def _poll(self, home: Home, db: Db) -> Outcome:
        if (due := next_push_at(db, home.config)) is None or due > now():
            return Outcome(next_at=due)
        if self._polled_for.get(home.name) == due:  # that run did not get as far as the source
            return Outcome()
        if not self._room(db) or (requests := live_poll(self._instance, home, db, "due")) == BUSY:
            return Outcome(busy=True)
        self._polled_for[home.name] = due
        self._launch("poll", requests)
        return Outcome()

    def _draft(self, tick: Tick) -> Outcomes:
        results = self._recovery.requests(self._instance, LOCATION, tick, self._room(tick.db))
        for requests in results.values():
            self._launch("draft", requests)
        return {name: Outcome(busy=results.get(name) == BUSY) for name in tick.homes}

    def _room(self, db: Db) -> int:
        """How many more newsrooms may start a poll now."""
        lately = own_runs(self._instance, db, UNFINISHED, created_after=now() - STARTING_FOR)
        starting = {record.dagster_run.job_name for record in lately if is_live_poll(record.dagster_run)}
        return max(0, STARTED_AT_ONCE - len(starting))

    def _review(self, home: Home) -> Outcome:
        """In a thread, since Slack may be slow."""
        if (last := self._passes.get(home.name)) and (time.monotonic() < last[0] + REVIEW_GAP or not last[1].done()):
            return Outcome(busy=True)
        self._passes[home.name] = time.monotonic(), self._threads.submit(_send_cards, home)
        return Outcome()


def _send_cards(home: Home) -> None:
    try:
        with home.store.connect() as db, suppress(Outage):  # the sensor's own pass alerts on it
            ask_editors(db, home.config, may_block=False)
            tell_editors(db, home.config, may_block=False)
    except Exception as error:
        log.warning("The cards of %s wait for the sensor: %s", home.name, explain(error))


def start_waking(repository: dg.RepositoryDefinition, socket: str) -> None:
    """For the life of this process, which is the code server on that socket."""
    home, launcher = current_home(), Launcher(dg.DagsterInstance.get(), repository, socket)
    if launcher.is_usable:
        waker = Waker(launcher, load_scopes(home), definitions_shape(home.config))
        arguments = home.store.connect, waker.wakes, waker.serve, threading.Event()
        threading.Thread(target=listen, args=arguments, name="wake", daemon=True).start()
