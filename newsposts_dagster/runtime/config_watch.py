"""Keeps a copy of the last good config, which is the one that Dagster's processes read."""

import logging
import tempfile
from pathlib import Path

from newsposts_dagster.config import CONFIG_FILE, ENV_FILE, Config, load_config
from newsposts_dagster.core.alerts import clear_alert, raise_alert
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.files import write_whole
from newsposts_dagster.runtime.home import LAST_GOOD, Home

log = logging.getLogger(__name__)


class ConfigWatch:
    def __init__(self, home: Home) -> None:
        self._home = home.path
        self.copy = home.store.folder / LAST_GOOD
        self.config = home.config
        self._seen = self._tried = self._read()
        self._write(self.copy, self._seen)

    def _read(self) -> dict[str, bytes]:
        paths = (self._home / name for name in (ENV_FILE, CONFIG_FILE))
        return {path.name: path.read_bytes() if path.is_file() else b"" for path in paths}

    @staticmethod
    def _write(folder: Path, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            write_whole(folder / name, content, 0o600)

    def check(self, db: Db) -> Config | None:
        """The new config, if the files have changed to a good one and have stood still since the last check."""
        earlier, self._seen = self._seen, self._read()
        if self._seen != earlier or self._seen == self._tried:
            return None
        self._tried = self._seen
        try:
            if not self._seen[CONFIG_FILE].strip():
                raise BadUsage(f"{CONFIG_FILE} is missing or empty")
            with tempfile.TemporaryDirectory(dir=self.copy) as trial:
                self._write(Path(trial), self._seen)
                self.config = load_config(Path(trial))
        except BadUsage as error:
            raise_alert(db, "config", f"The config has a fault, so the last good one stays in use.\n{error}")
            return None
        self._write(self.copy, self._seen)
        clear_alert(db, "config")
        log.info("The config has changed, and the new one is in use.")
        return self.config
