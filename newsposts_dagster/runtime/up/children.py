"""The processes under `up`: each in its own process group, and recorded so that a later `up` can kill leftovers."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from newsposts_dagster.core.files import write_atomically

STOP_SECONDS = 15
LARGEST_LOG = 10_000_000


def _signal_group(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, number)


class Children:
    def __init__(self, data: Path, environment: dict[str, str]) -> None:
        self._record, self.logs = data / "up.json", data / "logs"
        self._environment = environment
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._start_times: dict[int, float] = {}
        self.logs.mkdir(exist_ok=True)
        self._kill_leftovers()

    def _kill_leftovers(self) -> None:
        """A process id is trusted only with its start time, since ids are reused."""
        for pid, started in (json.loads(self._record.read_text()) if self._record.exists() else {}).items():
            with suppress(psutil.Error):
                if abs(psutil.Process(int(pid)).create_time() - started) < 2:
                    _signal_group(int(pid), signal.SIGKILL)

    def start(self, name: str, command: Sequence[str | Path]) -> None:
        with (self.logs / f"{name}.log").open("a") as log:
            child = subprocess.Popen(
                command,
                env=self._environment,
                cwd=self.logs,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._running[name] = child
        self._start_times[child.pid] = psutil.Process(child.pid).create_time()
        self._write_record()

    def is_running(self, name: str) -> bool:
        return name in self._running and self._running[name].poll() is None

    def has_succeeded(self, name: str) -> bool:
        return self._running[name].poll() == 0

    def stop(self, *names: str) -> None:
        """Sends SIGTERM, then kills whatever is left of each group."""
        stopping = [self._running.pop(name) for name in names if name in self._running]
        for child in stopping:
            _signal_group(child.pid, signal.SIGTERM)
        deadline = time.monotonic() + STOP_SECONDS
        for child in stopping:
            with suppress(subprocess.TimeoutExpired):
                child.wait(max(0, deadline - time.monotonic()))
            _signal_group(child.pid, signal.SIGKILL)
            child.wait()
            del self._start_times[child.pid]
        self._write_record()

    def _write_record(self) -> None:
        with suppress(OSError):  # a full disk must not keep a process from being started or stopped
            write_atomically(self._record, json.dumps(self._start_times).encode())

    def stop_all(self) -> None:
        self.stop(*self._running)

    def trim_logs(self) -> None:
        for log in (*self.logs.glob("*.log"), *self.logs.parent.glob("postgres.log")):
            if log.stat().st_size > LARGEST_LOG:
                log.write_bytes(log.read_bytes()[-LARGEST_LOG // 10 :])
