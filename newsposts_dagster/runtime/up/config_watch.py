"""Keeps a copy of the last good config, which is the one that Dagster's processes read."""

import logging
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from newsposts_dagster.config import CONFIG_FILE, ENV_FILE, Config, load_config, variables
from newsposts_dagster.core.bounded_yaml import MAX_BYTES
from newsposts_dagster.core.database import Db, in_newsroom, stored_newsrooms
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.files import read_up_to, write_atomically
from newsposts_dagster.runtime.home import LAST_GOOD, Home
from newsposts_dagster.runtime.up.editor_access import editors_of, save_editors, still_listed
from newsposts_dagster.store.alerts import AlertCode, clear_alert, raise_alert
from newsposts_dagster.store.api_tokens import revoke_tokens_except
from newsposts_dagster.store.desk_sessions import end_sessions_except

log = logging.getLogger(__name__)


Files = dict[str, bytes]


def definitions_shape(config: Config) -> object:
    """The settings that Dagster's definitions are built from. The rest are read afresh by each run and tick."""
    return config.has_newsrooms, {
        name: (own.since, [(each, channel.kind) for each, channel in own.channels.items()], own.digest and own.timezone)
        for name, own in config.all_newsrooms.items()
    }


class ConfigWatch:
    def __init__(self, home: Home) -> None:
        self._home, self._store = home.path, home.store
        self.copy = home.store.folder / LAST_GOOD
        self._lock = threading.RLock()  # the desk and Slack's socket ask from threads of their own
        self._good = self._config = home.config
        self._good_files = self._latest = self._read()
        self._version = self._seen = 0  # counts changes of the files
        self._tried: int | None = None
        self._write_copy()

    @property
    def config(self) -> Config:
        """The last good config, less any editor who is out of the file at this moment, even if it has a fault."""
        with self._lock:
            self._follow_editors()
            return self._config

    def _read(self) -> Files:
        files = dict.fromkeys((ENV_FILE, CONFIG_FILE), b"")
        for name in files:
            if (path := self._home / name).is_file():
                with suppress(OSError):
                    files[name] = read_up_to(path, MAX_BYTES)
        return files

    @staticmethod
    def _write(folder: Path, files: Files) -> None:
        for name, content in files.items():
            write_atomically(folder / name, content, 0o600)

    def _write_copy(self) -> None:
        """The config goes last, since its time tells Dagster's processes to read the folder again."""
        save_editors(self.copy, self._config)
        self._write(self.copy, self._good_files)

    def _follow_editors(self) -> None:
        if (files := self._read()) == self._latest:
            return
        given = variables(self.copy)
        with suppress(BadUsage, OSError):
            given |= variables(self._home)
        editors = still_listed(editors_of(self._config), files[CONFIG_FILE], given)
        self._latest, self._version = files, self._version + 1
        if editors != editors_of(self._config):
            self._config = self._good.with_editors(editors)
            self._write_copy()

    def check(self, db: Db) -> Config | None:
        """The new config, if the files have changed to a good one and have not changed again since the last check."""
        with self._lock:
            self._follow_editors()
            earlier, self._seen = self._seen, self._version
            if self._seen != earlier or self._seen == self._tried:
                return None
            changed, fault = self._latest != self._good_files, self._take(self._latest)
            config = self._config
        if fault:  # in one newsroom, since it is one person's to mend; an empty main has nobody to tell
            with self._store.of(next(iter(config.all_newsrooms))).connect() as first:
                raise_alert(first, AlertCode.CONFIG, fault)
        else:
            for name in stored_newsrooms(db):
                with in_newsroom(db, name):
                    clear_alert(db, AlertCode.CONFIG)
            # So that a name which returns, perhaps as someone else's, brings no old sign-in or token back.
            editors = [editor.name for editor in config.everyone]
            end_sessions_except(db, editors)
            revoke_tokens_except(db, editors)
        self._tried = self._seen
        if fault or not changed:
            return None
        log.info("The config has changed, and the new one is in use.")
        return config

    def _take(self, files: Files) -> str | None:
        """Puts these files in use, or says why not."""
        try:
            if not files[CONFIG_FILE].strip():
                raise BadUsage(f"{CONFIG_FILE} is missing, empty or cannot be read")
            if files != self._good_files:
                with tempfile.TemporaryDirectory(dir=self.copy) as trial:
                    self._write(Path(trial), files)
                    self._good, self._good_files = load_config(Path(trial)), files
        except BadUsage as error:
            had, has = editors_of(self._good), editors_of(self._config)
            out = ", ".join(dict.fromkeys(each.name for name in had for each in had[name] if each not in has[name]))
            ended = f" Access that it no longer gives has ended: {out}." if out else ""
            return f"The config has a fault, so the last good one stays in use.{ended}\n{error}"
        if self._config is not self._good:
            self._config = self._good
            self._write_copy()
        return None
