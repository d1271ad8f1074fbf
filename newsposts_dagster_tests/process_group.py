"""Runs a program that starts others, and leaves none of them behind."""

import contextlib
import os
import signal
import subprocess

import psutil

from newsposts_dagster_tests.newsroom import eventually
from newsposts_dagster_tests.running import alive


@contextlib.contextmanager
def process_group(command, **options):
    """`dagster dev` may exit before its code servers, or while one is starting, and they then stay for good."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(30)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            for member in alive(family):  # any that has a session of its own
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
            eventually(lambda: not alive(family))
