"""The main loop of `up` and of `serve`."""

import logging
import signal
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import psycopg

from newsposts_dagster.core.database import Db, Store
from newsposts_dagster.core.errors import Refused

log = logging.getLogger(__name__)

TICK = 1.0
RESTART_GAP = 5.0


def stop_signal() -> threading.Event:
    """Set by Ctrl-C, by `kill`, and when the terminal closes."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # A handler also resets an ignored SIGINT for the children; ignoring it, Dagster ignores SIGTERM too.
        signal.signal(number, lambda *_: stopping.set())
    return stopping


def keep_ticking(
    store: Store,
    stopping: threading.Event,
    *steps: Callable[[Db], object],
    holding: Callable[[Db], AbstractContextManager[object]] = nullcontext,
) -> None:
    """Runs the steps once a second, on a connection that is opened again if it is lost."""
    while not stopping.is_set():
        try:
            with store.connect() as db, holding(db):
                while not stopping.wait(TICK):
                    for step in steps:
                        step(db)
        except (psycopg.OperationalError, OSError, Refused) as error:
            log.warning("%s; trying again", str(error).splitlines()[0])
            stopping.wait(RESTART_GAP)
