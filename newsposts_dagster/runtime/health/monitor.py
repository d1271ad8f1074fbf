"""Keeps the list of problems current: finds those that no table shows, and tells Slack and outside monitors."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timedelta

import psycopg

from newsposts_dagster.clients.http.wire import Wire, WireError
from newsposts_dagster.config import Config
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, lock_transaction
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import explain
from newsposts_dagster.ingest.schedule import was_due_at
from newsposts_dagster.reports.problem_list import RUNNING, STALL_AFTER, list_problems, observed_problems
from newsposts_dagster.reports.problems import Code, Problem, Severity, worst_first
from newsposts_dagster.review.passes import tell_editors
from newsposts_dagster.runtime.health.automation import automation_problems, has_started, sensors_are_running
from newsposts_dagster.runtime.health.removed_newsrooms import LEFT_WAITING, removed_newsroom_problems
from newsposts_dagster.runtime.health.secret_files import file_problems
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.runtime.rota import Rota, served
from newsposts_dagster.store.alerts import AlertCode, set_alerts

log = logging.getLogger(__name__)

WATCH_SECONDS = 5
GRACE = timedelta(seconds=30)  # a machine that wakes from sleep looks stalled for a moment
_WITHOUT_GRACE = (Code.AUTOMATION_STOPPED, Code.SECRET_KEY)


def known_problems(db: Db, config: Config) -> list[Problem]:
    """For a process that may not have the home's files. Their problems are listed as `observe` last stored them."""
    return list_problems(db, config.named_sources, config.channels)


def current_problems(db: Db, home: Home) -> list[Problem]:
    """For the operator, who may also see what a removed newsroom left."""
    observe(db, home)
    known = (problem for problem in known_problems(db, home.config) if problem.code is not Code.NEWSROOM_REMOVED)
    return worst_first([*known, *removed_newsroom_problems(db, home)])


def observe(db: Db, home: Home) -> None:
    """Stores the problems that only a process with the config and the home's files can find."""
    found = [*automation_problems(db, home.config), *_overdue_polls(db, home.config), *file_problems(db, home)]
    found += [LEFT_WAITING] if any(removed_newsroom_problems(db, home)) else []
    if set(found) == set(observed_problems(db)):
        return
    with db.transaction():
        lock_transaction(db, "observed problems")
        rows = db.all(tuple[str, str, datetime], "DELETE FROM observed_problems RETURNING code, subject, since")
        began = {(code, subject): since for code, subject, since in rows}
        db.cursor().executemany(
            "INSERT INTO observed_problems VALUES (%s, %s, %s, %s, coalesce(%s, now()))",
            [(p.code.name, p.subject, p.summary, p.step, began.get((p.code.name, p.subject))) for p in found],
        )


def _overdue_polls(db: Db, config: Config) -> Iterator[Problem]:
    polled_lately = db.first(bool, "SELECT max(polled_at) > now() - %s FROM sources", [STALL_AFTER])
    if not polled_lately and has_started(db) and was_due_at(db, config, now() - STALL_AFTER):
        yield Problem(Code.POLLS_OVERDUE, "", "Polls are overdue, so no new story comes in.", RUNNING)


def announce(db: Db, home: Home) -> None:
    """Alert on what is observed. The other problems raise alerts of their own, or are an editor's doing."""
    observe(db, home)
    query = "SELECT code, subject, concat_ws(chr(10), summary, step), since FROM observed_problems"
    alerts = {
        f"{code} {subject}": message
        for code, subject, message, since in db.all(tuple[str, str, str, datetime], query)
        # An exposed file is not made known to a whole Slack channel.
        if Code[code] is not Code.FILE_EXPOSED and (Code[code] in _WITHOUT_GRACE or since < now() - GRACE)
    }
    set_alerts(db, AlertCode.OBSERVED, alerts)
    # Alerts are delivered by `decisions_sensor`, which cannot say that it has stopped.
    if any(p.code is Code.SENSORS_SILENT or p.subject == "decisions_sensor" for p in observed_problems(db)):
        with suppress(Outage):
            tell_editors(db, home.config, may_block=False)


@contextmanager
def watch_problems(current_home: Callable[[], Home]) -> Iterator[None]:
    """From a thread of `up`, which still works when all of Dagster has stopped. Newsrooms take turns."""
    stopping, rota = threading.Event(), Rota()

    def look(home: Home) -> None:
        try:
            with home.store.connect() as db:
                announce(db, home)
        except psycopg.OperationalError:
            pass  # the supervisor says so
        except Exception as error:
            log.warning("Could not look for problems: %s", explain(error))

    def watch() -> None:
        while not stopping.wait(WATCH_SECONDS):
            newsrooms = served(current_home())
            for name in rota.take(newsrooms, 1):
                look(newsrooms[name])

    thread = threading.Thread(target=watch, name="problems", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(WATCH_SECONDS)


def anonymous_health(home: Home) -> tuple[str, int]:
    """The text and status of /healthz. Only a stall fails it: no restart fixes what needs an editor."""
    try:
        found = []
        for newsroom in served(home).values():
            with newsroom.store.connect() as db:
                found += current_problems(db, newsroom)
                if not sensors_are_running(db):  # a monitor also wants to know that `up` has not finished starting
                    found.append(Problem(Code.SENSORS_SILENT, "", ""))
    except psycopg.Error:
        found = [Problem(Code.DATABASE_AWAY, "", "")]
    lines = dict.fromkeys(
        ("" if problem.severity is Severity.STALLED else "needs attention: ") + problem.code.anonymous(problem.subject)
        for problem in worst_first(found)
    )
    stalled = any(problem.severity is Severity.STALLED for problem in found)
    return "".join(f"{line}\n" for line in (lines if stalled else ["ok", *lines])), 503 if stalled else 200


def beat(url: str) -> None:
    """Tells an outside monitor that a poll succeeded, so that it can alert on silence."""
    with closing(Wire(timedelta(seconds=5))) as wire:
        try:
            wire.request("GET", url)
        except WireError as error:
            log.warning("The heartbeat did not arrive: %s", explain(error))
