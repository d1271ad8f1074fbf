"""One sensor or schedule of each kind serves every newsroom, and a fault in one of them stops no other."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import dagster as dg
import psycopg

from newsposts_dagster.core.database import Db, in_newsroom
from newsposts_dagster.core.text import explain
from newsposts_dagster.defs.scopes import Scopes
from newsposts_dagster.runtime.health.automation import record_tick
from newsposts_dagster.runtime.home import Home, current_home
from newsposts_dagster.runtime.rota import kept_connection
from newsposts_dagster.store.alerts import AlertCode, clear_alert, raise_alert

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Requests = list[dg.RunRequest] | str  # or why there are none

LAUNCH_WAIT = 2  # seconds; after that, a spare run is better than a late one

_launching = threading.Lock()
_sound: set[tuple[str, str, str]] = set()  # each database, newsroom and step that is known to have no alert


@dataclass(frozen=True)
class Tick:
    name: str
    db: Db  # main's
    homes: Mapping[str, Home]

    def each(
        self, visit: Callable[[Home, Db], Result], names: Iterable[str] | None = None, step: str | None = None
    ) -> dict[str, Result]:
        """By newsroom, without those where it failed. A tick that does this twice names a `step` for the second."""
        results = {}
        for name in self.homes if names is None else names:
            home = self.homes[name]
            with in_newsroom(self.db, name) as db, alerting(home, db, step or self.name):
                results[name] = visit(home, db)
        return results


@contextmanager
def alerting(home: Home, db: Db, step: str) -> Iterator[None]:
    """Turns a fault into this newsroom's alert. With no others to serve, it fails the tick instead."""
    key = home.store.url, home.name, step
    try:
        yield
    except Exception as error:
        if not home.has_newsrooms or (isinstance(error, psycopg.OperationalError) and db.closed):
            raise
        log.exception("%s failed for %s", step, home.name)
        _sound.discard(key)
        raise_alert(db, AlertCode.STEP_FAILED, f"{step} failed, and is tried again: {explain(error, 600)}", step)
    else:
        if key not in _sound:
            clear_alert(db, AlertCode.STEP_FAILED, step)
            _sound.add(key)


@contextmanager
def ticking(name: str, scopes: Scopes) -> Iterator[Tick]:
    """Records the tick unless it fails, which counts as silence."""
    home = current_home()
    with kept_connection(home.store) as db:
        yield Tick(name, db, {each: found for each, found in home.newsrooms.items() if each in scopes})
        record_tick(db, name)


@contextmanager
def launching() -> Iterator[None]:
    """Around a search for work, so that a tick does not ask for a run that `wake.py` is just creating."""
    held = _launching.acquire(timeout=LAUNCH_WAIT)
    try:
        yield
    finally:
        if held:
            _launching.release()


def launch(results: Mapping[str, Requests], idle: str) -> list[dg.RunRequest] | dg.SkipReason:
    """Every newsroom's requests. Failing that, each reason other than `idle`."""
    requests = [request for result in results.values() if isinstance(result, list) for request in result]
    named = len(results) > 1
    reasons = [f"{name}: {why}" if named else str(why) for name, why in results.items() if why and why != idle]
    return requests or dg.SkipReason(" ".join(reasons) or idle)


def launch_scheduled(results: Mapping[str, Requests], idle: str) -> list[dg.RunRequest] | dg.SkipReason:
    """Dagster wants a key on each of a schedule's requests, which need differ only within the tick."""
    if isinstance(requests := launch(results, idle), dg.SkipReason):
        return requests
    return [request.with_replaced_attrs(run_key=str(number)) for number, request in enumerate(requests, 1)]
