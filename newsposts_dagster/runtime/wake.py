"""Listens for Postgres's notifications that work is waiting, and keeps the times at which to look for it."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.newsrooms import MAIN, SCHEMA_PREFIX
from newsposts_dagster.core.text import explain

log = logging.getLogger(__name__)

CHANNEL = "newsposts_wake"  # its payload is `<schema> <what>`
FIRST_RETRY = 0.05  # seconds, for work that has to wait for a run
LAST_RETRY = 1.0
RECONNECT_AFTER = 1.0
CHECK_CONNECTION = 30.0  # a connection that only listens would never notice that its server has vanished


class Wake(NamedTuple):
    what: str
    newsroom: str

    @classmethod
    def parse(cls, payload: str) -> "Wake":
        schema, _, what = payload.rpartition(" ")
        return cls(what, schema.removeprefix(SCHEMA_PREFIX) if schema.startswith(SCHEMA_PREFIX) else MAIN)


class Outcome(NamedTuple):
    busy: bool = False  # look again shortly
    next_at: datetime | None = None  # when more of this work falls due


@dataclass
class Agenda:
    """When to look for each kind of work in each newsroom. Times are `time.monotonic()`'s."""

    known: Collection[Wake]
    _at: dict[Wake, float] = field(default_factory=dict)
    _busy_since: dict[Wake, float] = field(default_factory=dict)

    def hear(self, wake: Wake, at: float) -> None:
        """A flood of notifications does not hurry work that is waiting for a run anyway."""
        if wake in self.known and wake not in self._busy_since:
            self._at[wake] = at

    def take_due(self, at: float) -> list[Wake]:
        due = [wake for wake, when in self._at.items() if when <= at]
        for wake in due:
            del self._at[wake]
        return due

    def note(self, wake: Wake, outcome: Outcome, at: float) -> None:
        if outcome.busy:
            waited = at - self._busy_since.setdefault(wake, at)
            self._at[wake] = at + min(max(FIRST_RETRY, waited / 4), LAST_RETRY)
            return
        self._busy_since.pop(wake, None)
        if outcome.next_at:
            self._at[wake] = at + max(FIRST_RETRY, (outcome.next_at - now()).total_seconds())

    def seconds_free(self, at: float) -> float:
        return max(0, min([CHECK_CONNECTION, *(when - at for when in self._at.values())]))


Serve = Callable[[Collection[Wake]], Mapping[Wake, Outcome]]


def listen(connect: Callable[[], Db], known: Collection[Wake], serve: Serve, stopping: threading.Event) -> None:
    """Calls `serve` with what is due. After any fault it starts afresh, and looks for all that it may have missed."""
    faults = 0
    while not stopping.is_set():
        try:
            with connect() as db:
                db.execute(f"LISTEN {CHANNEL}")
                agenda = Agenda(known)
                for wake in known:
                    agenda.hear(wake, time.monotonic())
                while not stopping.is_set():
                    _turn(db, agenda, serve)
                    faults = 0
        except Exception as error:
            if not faults:
                log.warning("Work waits for the sensors until this passes: %s", explain(error))
            faults += 1
            stopping.wait(RECONNECT_AFTER * min(faults, 5))


def _turn(db: Db, agenda: Agenda, serve: Serve) -> None:
    heard = [*db.notifies(timeout=agenda.seconds_free(time.monotonic()), stop_after=1)]
    for notification in heard:
        agenda.hear(Wake.parse(notification.payload), time.monotonic())
    if due := agenda.take_due(time.monotonic()):
        outcomes = serve(due)
        for wake in due:
            agenda.note(wake, outcomes.get(wake, Outcome()), time.monotonic())
    elif not heard:
        db.execute("SELECT")
