"""A home on its own embedded Postgres, which can be started, stopped and copied."""

import contextlib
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

from benchmarks.campaign.crew import Crew
from newsposts_dagster.config import CONFIG_FILE, load_config
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.files import write_atomically
from newsposts_dagster.runtime.home import Home, open_store

T = TypeVar("T")

WORKERS = 4


class Installation:
    def __init__(self, path: Path) -> None:
        self.path, self._open = path, contextlib.ExitStack()
        self.crew: Crew | None = None

    def open(self) -> Self:
        """As any command does."""
        self.store = self._open.enter_context(open_store(self.path, {}))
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

    def set_channels(self, channels: dict[str, Any]) -> None:
        file = self.path / CONFIG_FILE
        write_atomically(file, yaml.safe_dump(yaml.safe_load(file.read_bytes()) | {"channels": channels}).encode())
        self.config = load_config(self.path)

    def ask(self, question: Callable[[Db], T]) -> T:
        for _ in range(600):
            with contextlib.suppress(psycopg.OperationalError), self.store.connect() as db:
                return question(db)
            time.sleep(0.1)
        raise RuntimeError("the database did not come back")

    def crash_database(self) -> None:
        def started(db: Db) -> object:
            return db.one(datetime, "SELECT pg_postmaster_start_time()")

        before = self.ask(started)
        os.kill(int((self.store.folder / "postgres/postmaster.pid").read_text().split()[0]), signal.SIGQUIT)
        while self.ask(started) == before:
            time.sleep(0.1)
