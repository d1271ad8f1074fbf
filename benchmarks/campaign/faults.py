"""What goes wrong: on the wire, in the workers, and in the database."""

import contextlib
import multiprocessing
import os
import random
import re
import signal
import time
from collections import Counter
from collections.abc import Callable
from datetime import timedelta
from multiprocessing.process import BaseProcess
from pathlib import Path

import psycopg

from benchmarks.campaign.worker import work
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Store
from newsposts_dagster_tests.fakes import server
from newsposts_dagster_tests.fakes.platform import FakePlatform

WORKERS = 4
TIMEOUT = 2.0  # an attempt's deadline
SETTLE = 1.0
LAG = 0.7  # of timelines
FROZEN = TIMEOUT + SETTLE + 1  # long enough for another worker to act on the frozen one's post


def plague(fake: FakePlatform, rng: random.Random, rate: float, tally: Counter[str]) -> None:
    """Make this share of the fake's publishing requests, uploads and look-ups go wrong."""
    publishing: dict[str, Callable[[], server.Fault]] = {
        "reply dropped before the write": lambda: server.drop_before,
        "reply dropped after the write": lambda: server.drop_after,
        "error before the write": lambda: server.answer(503),
        "error after the write": lambda: server.answer_after(rng.choice((500, 502, 504))),
        "late commit": lambda: server.land_late(rng.uniform(0.2, TIMEOUT)),
        "rate limit": lambda: fake.throttled(now() + timedelta(seconds=1)),
    }
    searching: dict[str, Callable[[], server.Fault]] = {"failed look-up": lambda: server.answer(503)}

    targets = [(fake.publishing, publishing), (fake.searching, searching)]
    if fake.staging:
        targets.append((fake.staging, publishing))

    def fault_for(request: server.Request) -> server.Fault | None:
        for (method, path), faults in targets:
            if request.method == method and re.fullmatch(path, request.path) and rng.random() < rate:
                name = rng.choice(list(faults))
                tally[name] += 1
                return faults[name]()
        return None

    fake.lag, fake.fault_for = LAG, fault_for
    fake.refuses_duplicates = False  # where a platform has that backstop, it would hide our faults


class Crew:
    """The worker processes, and the mishaps that befall them."""

    def __init__(self, home: Path, store: Store, server_data: Path, sabotage: str | None, tally: Counter[str]) -> None:
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(["benchmarks.campaign.worker", "aiohttp", "httpx"])
        self._arguments, self._store, self._data, self._tally = (home, store.url, sabotage), store, server_data, tally
        self._workers = [self._hire() for _ in range(WORKERS)]
        self._wake_at: dict[int, float] = {}

    def _hire(self) -> BaseProcess:
        worker = self._context.Process(target=work, args=self._arguments, daemon=True)
        worker.start()
        return worker

    def kill(self, rng: random.Random) -> None:
        worker = self._workers.pop(rng.randrange(WORKERS))
        self._wake_at.pop(worker.pid, None)
        worker.kill()
        worker.join()
        self._workers.append(self._hire())
        self._tally["kill -9"] += 1

    def freeze(self, rng: random.Random) -> None:
        """It also loses its connections, and so its locks, as behind a network that has split."""
        pid = rng.choice(self._workers).pid
        os.kill(pid, signal.SIGSTOP)
        self._wake_at[pid] = time.monotonic() + FROZEN
        self._tally["worker frozen and woken"] += 1
        with contextlib.suppress(psycopg.OperationalError), self._store.connect() as db:
            db.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = %s", [str(pid)])

    def crash_database(self, rng: random.Random) -> None:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it may still be coming back
            os.kill(int((self._data / "postgres/postmaster.pid").read_text().split()[0]), signal.SIGQUIT)
            self._tally["database restart"] += 1

    def tend(self) -> bool:
        """Wake those whose time has come, and say whether all are awake."""
        for pid, time_up in list(self._wake_at.items()):
            if time.monotonic() > time_up:
                os.kill(pid, signal.SIGCONT)
                del self._wake_at[pid]
        if dead := [worker for worker in self._workers if worker.exitcode is not None]:
            raise RuntimeError(f"a worker stopped by itself, with status {dead[0].exitcode}")
        return not self._wake_at

    def dismiss(self) -> None:
        for worker in self._workers:
            worker.kill()
            worker.join()
