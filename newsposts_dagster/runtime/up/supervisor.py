"""`newsposts up`: keeps Dagster's code server, daemon and webserver running."""

import fcntl
import json
import logging
import os
import socket
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from ipaddress import IPv4Address
from pathlib import Path

import psycopg

from newsposts_dagster.core.database import Db, advisory_lock, in_newsroom
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.files import write_atomically
from newsposts_dagster.core.secret_key import fingerprint
from newsposts_dagster.core.text import explain
from newsposts_dagster.runtime.dagster import tables
from newsposts_dagster.runtime.health.automation import UP_LOCK, expect_no_ticks, expect_ticks, record_stopped
from newsposts_dagster.runtime.home import CONFIG_FOLDER, DAGSTER_UI, Home, ui_token
from newsposts_dagster.runtime.paths import socket_folder, try_lock
from newsposts_dagster.runtime.rota import served
from newsposts_dagster.runtime.up.children import Children
from newsposts_dagster.runtime.up.config_watch import ConfigWatch, definitions_shape
from newsposts_dagster.runtime.up.loop import RESTART_GAP, keep_ticking, stop_signal
from newsposts_dagster.store.holds import retry_held_now
from newsposts_dagster.store.runs import set_poll_wanted

log = logging.getLogger(__name__)

START_SECONDS = 180
LOOK_EVERY = 4.0  # seconds, for a sensor that was stopped or a process that hangs
DRAIN_SECONDS = 60  # how long a new config waits for runs to finish


@contextmanager
def up_lock(data: Path) -> Iterator[None]:
    with (data / "up.lock").open("a") as lock:
        if not try_lock(lock, fcntl.LOCK_EX):
            raise Refused("newsposts up is already running in this home, or newsposts serve is")
        yield


def _accepts(family: socket.AddressFamily, address: str | tuple[str, int]) -> bool:
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0


class Supervisor:
    def __init__(self, home: Home, host: IPv4Address, port: int, *, sign_in: bool = True) -> None:
        self.home, self.host, self.port = home, host, port
        self._address = "127.0.0.1" if host.is_unspecified else str(host), port
        self.url = f"http://{self._address[0]}:{port}"
        self._token = ui_token(home.store.folder) if sign_in else None
        self.watch = ConfigWatch(home)
        self.stopping = stop_signal()
        own = {CONFIG_FOLDER: str(self.watch.copy), DAGSTER_UI: self.url, "PYTHONUNBUFFERED": "1"}
        self.children = Children(home.store.folder, {**os.environ, **home.environment(), **own})
        self._own_tables = tables.uses_own_tables(home)
        self._socket = socket_folder(self.watch.copy) / "code.sock"
        self._workspace = self.watch.copy / "workspace.yaml"
        location = {"grpc_server": {"socket": str(self._socket), "location_name": tables.LOCATION}}
        write_atomically(self._workspace, json.dumps({"load_from": [location]}).encode())
        self._started: dict[str, float] = {}
        self._looked_at = 0.0
        self._shape, self._restart_by = definitions_shape(home.config), 0.0

    @property
    def link(self) -> str:
        """Signs in whoever opens it, and shows the lineage, or with several newsrooms their groups."""
        page = "assets" if self.home.has_newsrooms else "asset-groups/newsposts"
        lineage = f"{self.url}/locations/{tables.LOCATION}/{page}"
        return f"{lineage}?token={self._token}" if self._token else lineage

    def run(self, on_ready: Callable[[], None], on_tick: Callable[[Db], None]) -> None:
        """Until a signal arrives."""
        try:
            self._start_code()
            if _accepts(socket.AF_INET, self._address):
                raise Refused(f"port {self.port} is in use; choose another with --port")
            with self.home.store.connect() as db:
                expect_ticks(db, fingerprint(self.home.store, db))
            self._poll_now()
            self._start("daemon")
            self._start("webserver")
            self._await("webserver", lambda: _accepts(socket.AF_INET, self._address))
            if not self.stopping.is_set():
                on_ready()
            keep_ticking(
                self.home.store,
                self.stopping,
                self._tick,
                on_tick,
                holding=lambda db: advisory_lock(db, UP_LOCK, RESTART_GAP),
            )
        finally:
            log.info("Stopping.")
            self.children.stop("daemon", "webserver")
            self.children.stop_all()
            with suppress(psycopg.Error), self.home.store.connect() as db:
                expect_no_ticks(db)

    def _tick(self, db: Db) -> None:
        if config := self.watch.check(db):
            self._restart_by = time.monotonic() + DRAIN_SECONDS
            if definitions_shape(config) == self._shape:
                self._poll_now()
        if definitions_shape(self.watch.config) != self._shape and (
            time.monotonic() > self._restart_by or self._is_idle(db)
        ):
            self._shape = definitions_shape(self.watch.config)
            self._restart_code_and_daemon()
        if self._own_tables and time.monotonic() > self._looked_at + LOOK_EVERY:
            self._looked_at = time.monotonic()
            record_stopped(db, tables.stopped_automations(db))
            self._restart_what_hangs(db)
        for name in ("code", "daemon", "webserver"):
            if not self.children.is_running(name) and time.monotonic() > self._started.get(name, 0) + RESTART_GAP:
                log.warning("Dagster's %s process stopped; restarting it (see %s)", name, self._log(name))
                if name == "code":
                    self._start_code()
                else:
                    self._start(name)
        self.children.trim_logs()

    def _is_idle(self, db: Db) -> bool:
        return self._own_tables and not tables.own_run_ids(db, ["STARTING", "STARTED"])

    def _restart_what_hangs(self, db: Db) -> None:
        long_ago = time.monotonic() - tables.HUNG_SECONDS
        if self._started["daemon"] < long_ago and tables.daemon_hangs(db):
            log.warning("Dagster's daemon process hangs; restarting it (see %s)", self._log("daemon"))
            self._start("daemon")
        if self._started["code"] < long_ago and tables.code_server_hangs(db):
            log.warning("Dagster's code process hangs; restarting it (see %s)", self._log("code"))
            self._restart_code_and_daemon()

    def _restart_code_and_daemon(self) -> None:
        self.children.stop("daemon")  # it would launch runs on a server that is going away
        self._start_code()
        self._poll_now()
        self._start("daemon")

    def _poll_now(self) -> None:
        """Every newsroom, so that those which share feeds stay due together."""
        newsrooms = served(replace(self.home, config=self.watch.config))
        for home in newsrooms.values():
            home.store.connect().close()  # a new one gets its schema
        with self.home.store.connect() as db, db.transaction():
            for name in newsrooms:
                with in_newsroom(db, name):
                    set_poll_wanted(db, True)
                    retry_held_now(db)

    def _start_code(self) -> None:
        """Runs are the code server's children, so those that it leaves behind are failed before it starts."""
        self.children.stop("code")
        self._socket.unlink(missing_ok=True)
        self._start("prepare")
        self._await("prepare", lambda: self.children.has_succeeded("prepare"))
        self._start("code")
        self._await("code", lambda: _accepts(socket.AF_UNIX, str(self._socket)))

    def _start(self, name: str) -> None:
        def python(module: str) -> list[str]:
            return [sys.executable, "-m", f"newsposts_dagster.{module}"]

        serve = ["api", "grpc", "--socket", str(self._socket), "--location-name", tables.LOCATION]
        load = ["-m", "newsposts_dagster.definitions", "--empty-working-directory"]
        daemon, workspace = str(Path(sysconfig.get_path("scripts"), "dagster-daemon")), str(self._workspace)
        listen = [str(self.host), str(self.port), "--sign-in" if self._token else "--no-sign-in"]
        commands = {
            "prepare": python("runtime.dagster.instance"),
            "code": [*python("runtime.dagster.code_server"), *serve, *load],
            "daemon": [daemon, "run", "-w", workspace, "--log-level", "warning"],
            "webserver": [*python("doors.dagster_ui.server"), workspace, *listen],
        }
        self.children.stop(name)
        self.children.start(name, commands[name])
        self._started[name] = time.monotonic()

    def _await(self, name: str, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not ready() and not self.stopping.wait(0.1):
            if (not self.children.is_running(name) and not ready()) or time.monotonic() > deadline:
                output = self._log(name).read_text(errors="replace").strip()
                last = explain(output.rpartition("\n")[2] or "nothing", 400)
                raise Refused(f"Dagster's {name} process did not start; see {self._log(name)}, which ends with: {last}")

    def _log(self, name: str) -> Path:
        return self.children.logs / f"{name}.log"
