"""A home on its own embedded Postgres, which can be started, stopped and copied."""

import contextlib
import functools
import os
import signal
import subprocess
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypeVar

import psycopg
import yaml

from benchmarks.campaign.connections import PooledStore
from benchmarks.campaign.crew import Crew
from benchmarks.campaign.timing import PATIENCE, STALLED
from newsposts_dagster.config import CONFIG_FILE, Config, load_config
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.files import write_atomically
from newsposts_dagster.core.newsrooms import MAIN
from newsposts_dagster.runtime.home import Home, open_store

T = TypeVar("T")

WORKERS = 4

_TRIES_AND_NAMES = "SELECT sum(attempt), array_agg(DISTINCT channel) FROM post_parts"


def hurry(db: Db) -> None:
    """Cut the waits between tries short. Deadlines and `settle` stay real."""
    soon = "now() + interval '0.5 s'"
    next_try = f"greatest({soon}, CASE state WHEN 'needs_person' THEN attempt_deadline + interval '{PATIENCE} s' END)"
    db.execute(
        f"""UPDATE post_parts SET retry_at = {next_try} WHERE id IN (
                SELECT id FROM post_parts WHERE unfinished(state) AND retry_at > {next_try}
                FOR NO KEY UPDATE SKIP LOCKED)"""
    )
    db.execute(
        f"""UPDATE post_requests SET retry_at = {soon} WHERE id IN (
                SELECT id FROM post_requests WHERE state = 'waiting' AND retry_at > {soon}
                FOR NO KEY UPDATE SKIP LOCKED)"""
    )
    db.execute(
        f"""UPDATE channels SET held_until = {soon} WHERE name IN (
                SELECT name FROM channels WHERE held_until > {soon} FOR NO KEY UPDATE SKIP LOCKED)"""
    )


class Installation:
    def __init__(self, path: Path) -> None:
        self.path, self._open = path, contextlib.ExitStack()
        self.crew: Crew | None = None

    def open(self) -> Self:
        """As any command does."""
        self.store = self._open.enter_context(open_store(self.path, {}))
        self._pool = functools.cache(
            lambda name: self._open.enter_context(contextlib.closing(PooledStore.around(self.store.of(name))))
        )
        with self._pool(MAIN).connect() as db:  # only processes crash here, so what they wrote survives without fsync
            db.execute("ALTER SYSTEM SET fsync = off")
            db.execute("SELECT pg_reload_conf()")
        return self

    def work(self, workers: int = WORKERS) -> Self:
        self.config = load_config(self.path)
        self.crew = Crew(self.path, self.store, workers)
        return self

    def rest(self) -> None:
        """The workers are killed wherever they are."""
        if crew := self.crew:
            self.crew = None
            crew.dismiss()

    def close(self) -> None:
        self.rest()
        self._open.close()

    def copy_to(self, path: Path) -> "Installation":
        """With everything stopped, so that the files are whole."""
        self.close()
        subprocess.run(["cp", "-a", self.path, path], check=True)
        return Installation(path)

    @property
    def home(self) -> Home:
        return Home(self.path, self.config, self.store)

    def set_channels(self, channels: dict[str, dict[str, Any]]) -> None:
        """By newsroom."""
        written = yaml.safe_load((file := self.path / CONFIG_FILE).read_bytes())
        for name, own in channels.items():
            (written if name == MAIN else written["newsrooms"][name])["channels"] = own
        write_atomically(file, yaml.safe_dump(written).encode())
        self.config = load_config(self.path)

    def ask(self, question: Callable[[Db], T], newsroom: str = MAIN) -> T:
        for _ in range(600):
            with contextlib.suppress(psycopg.OperationalError), self._pool(newsroom).connect() as db:
                return question(db)
            time.sleep(0.1)
        raise RuntimeError("the database did not come back")

    def ask_each(self, question: Callable[[Db, Config], T]) -> list[T]:
        """Of every newsroom in turn."""
        each = self.config.all_newsrooms.items()
        return [self.ask(lambda db, config=config: question(db, config), name) for name, config in each]

    def wait_for(self, newsroom: str, condition: str, *params: object) -> None:
        """Until the workers make this SQL true. If they stall first, the audit will show what came of that."""
        before, since = None, time.monotonic()
        while not self.ask(lambda db: db.one(bool, f"SELECT {condition}", params), newsroom):
            if (progress := self.ask(lambda db: db.one(tuple[int, list[str]], _TRIES_AND_NAMES), newsroom)) != before:
                before, since = progress, time.monotonic()
            if time.monotonic() > since + STALLED:
                return
            self.ask(hurry, newsroom)
            time.sleep(0.2)

    def crash_database(self) -> None:
        def started(db: Db) -> object:
            return db.one(datetime, "SELECT pg_postmaster_start_time()")

        before = self.ask(started)
        os.kill(int((self.store.folder / "postgres/postmaster.pid").read_text().split()[0]), signal.SIGQUIT)
        while self.ask(started) == before:
            time.sleep(0.1)
