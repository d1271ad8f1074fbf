"""A home's worker processes, and the mishaps that befall them."""

import contextlib
import multiprocessing
import random
import threading
from multiprocessing.process import BaseProcess
from pathlib import Path

import psutil
import psycopg

from benchmarks.campaign.timing import FROZEN
from benchmarks.campaign.worker import work
from newsposts_dagster.core.database import Store


def _family(pid: int) -> list[psutil.Process]:
    """A worker, and the git that it has started."""
    with contextlib.suppress(psutil.Error):
        return [(worker := psutil.Process(pid)), *worker.children(recursive=True)]
    return []


class Crew:
    """The fakes' threads use it too."""

    def __init__(self, home: Path, store: Store, size: int) -> None:
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(["benchmarks.campaign.preload"])
        self._home, self._store, self._lock = home, store, threading.RLock()
        self._workers = dict(self._hire() for _ in range(size))
        self._frozen: psutil.Process | None = None

    def _hire(self) -> tuple[int, BaseProcess]:
        worker = self._context.Process(target=work, args=(self._home, self._store), daemon=True)
        worker.start()
        return worker.pid, worker

    def anyone(self, rng: random.Random) -> int:
        with self._lock:
            return rng.choice(list(self._workers))

    def caller_of(self, port: int) -> int | None:
        """A worker that is connected to this port."""
        with self._lock:
            for pid in self._workers:
                for process in _family(pid):
                    with contextlib.suppress(psutil.Error):
                        if any(each.raddr and each.raddr.port == port for each in process.net_connections("tcp4")):
                            return pid
        return None

    def kill(self, pid: int) -> bool:
        with self._lock:
            if (worker := self._workers.pop(pid, None)) is None:
                return False
            worker.kill()
            worker.join()
            self._workers.update([self._hire()])
            return True

    def freeze(self, pid: int) -> bool:
        """One at a time. It also loses its connections, and so its locks, as behind a network that has split."""
        with self._lock:
            if self._frozen or pid not in self._workers:
                return False
            self._frozen = psutil.Process(pid)
            self._frozen.suspend()
        alarm = threading.Timer(FROZEN, self._wake)
        alarm.daemon = True
        alarm.start()
        with contextlib.suppress(psycopg.OperationalError), self._store.connect() as db:
            db.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = %s", [str(pid)])
        return True

    def _wake(self) -> None:
        with self._lock:
            with contextlib.suppress(psutil.NoSuchProcess):
                self._frozen.resume()
            self._frozen = None

    @property
    def awake(self) -> bool:
        return self._frozen is None

    def require_alive(self) -> None:
        with self._lock:
            if dead := [worker for worker in self._workers.values() if worker.exitcode is not None]:
                raise RuntimeError(f"a worker stopped by itself, with status {dead[0].exitcode}")

    def dismiss(self) -> None:
        with self._lock:
            for pid, worker in self._workers.items():
                for process in _family(pid):
                    with contextlib.suppress(psutil.Error):
                        process.kill()
                worker.join()
            self._workers = {}
