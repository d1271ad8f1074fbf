"""Each fault is a function that returns once its cause has gone. Only descendants of this `up` are signalled."""

import errno
import signal
import threading
import time
from contextlib import suppress

import psutil

from newsposts_dagster.runtime.dagster import code_server
from newsposts_dagster_tests.fakes.mastodon import CREATE
from newsposts_dagster_tests.fakes.model import COMPLETIONS
from newsposts_dagster_tests.leaks import echo
from newsposts_dagster_tests.newsroom import eventually

OUTAGE_SECONDS = 30
PARTS = {
    "code server": code_server.__name__,
    "daemon": "dagster-daemon",
    "webserver": "newsposts_dagster.doors.dagster_ui.server",
    "keeper": "keeper.py",
}


def part(up, name):
    for child in psutil.Process(up.process.pid).children():
        with suppress(psutil.Error):
            if PARTS[name] in " ".join(child.cmdline()):
                return child
    return None


def _postmaster(up):
    return eventually(part(up, "keeper").children)[0]


def _kill(processes):
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def _kill_runs(up):
    """Each is forked from a child of the code server."""
    _kill(run for child in part(up, "code server").children() for run in child.children())


def _during(world, fake, path, blow):
    """Strike after the service has done the work of the next such request, and lose its reply."""
    struck = threading.Event()

    def fault(work):
        work()
        blow()
        struck.set()

    fake.inject("POST", path, fault)
    world.publish("approved")
    eventually(struck.is_set, 300)


def _outage(world, fake):
    fake.guard = lambda request: echo(request, 503)
    asked = len(fake.requests)
    world.publish("approved")
    time.sleep(OUTAGE_SECONDS)
    eventually(lambda: len(fake.requests) > asked)
    del fake.guard


def postgres_restarted(world, up, home):
    _postmaster(up).send_signal(signal.SIGINT)


def postgres_killed_during_a_send(world, up, home):
    _during(world, world.mastodon, CREATE, lambda: _kill([_postmaster(up), *_postmaster(up).children()]))


def run_killed_during_a_send(world, up, home):
    _during(world, world.mastodon, CREATE, lambda: _kill_runs(up))


def run_killed_while_drafting(world, up, home):
    _during(world, world.model, COMPLETIONS, lambda: _kill_runs(up))


def code_server_killed(world, up, home):
    _during(world, world.model, COMPLETIONS, part(up, "code server").kill)


def daemon_and_webserver_killed(world, up, home):
    _kill([part(up, "daemon"), part(up, "webserver")])


def daemon_frozen(world, up, home):
    """Nothing wakes it."""
    part(up, "daemon").suspend()
    eventually(lambda: "sensors are not running" in world.health, 180)


def code_server_frozen(world, up, home):
    part(up, "code server").suspend()
    eventually(lambda: "sensors are not running" in world.health, 180)


def disk_full(world, up, home):
    """The daemon is killed as well, so that `up` has to start one while nothing can be written."""
    filler, until = home / "filler", time.monotonic() + OUTAGE_SECONDS
    with filler.open("wb", buffering=0) as file:
        _kill([part(up, "daemon")])
        while time.monotonic() < until:
            try:
                file.write(bytes(2**20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
                time.sleep(0.1)
    filler.unlink()


def slack_down(world, up, home):
    _outage(world, world.slack)


def model_down(world, up, home):
    _outage(world, world.model)


FAULTS = {
    fault.__name__: fault
    for fault in (
        *(postgres_restarted, postgres_killed_during_a_send, run_killed_during_a_send, run_killed_while_drafting),
        *(code_server_killed, code_server_frozen, daemon_and_webserver_killed, daemon_frozen),
        *(disk_full, slack_down, model_down),
    )
}
