"""A home: its config, its database, and the environment that points other programs at them."""

import functools
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from secrets import token_urlsafe
from urllib.parse import quote, urlencode

import psycopg
import yaml
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from newsposts_dagster.config import CONFIG_FILE, ENV_FILE, Config, load_config, variables
from newsposts_dagster.core import secrets
from newsposts_dagster.core.bounded_yaml import MAX_BYTES, TooLarge, load_yaml
from newsposts_dagster.core.database import Store, migrate_all
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.files import bundled, read_up_to, write_atomically
from newsposts_dagster.core.newsrooms import MAIN
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.core.text import explain
from newsposts_dagster.runtime.postgres.server import client_programs, embedded_postgres
from newsposts_dagster.runtime.up.editor_access import load_running_config
from newsposts_dagster.store import copies

HOME = "NEWSPOSTS_HOME"
DATABASE_URL = "NEWSPOSTS_DATABASE_URL"
SECRET_KEY = "NEWSPOSTS_SECRET_KEY"
REDIS_URL = "NEWSPOSTS_REDIS_URL"  # for a dagster.yaml that launches runs through Celery
DAGSTER_FILE = "dagster.yaml"
CONFIG_FOLDER = "NEWSPOSTS_CONFIG_FOLDER"  # under `up`, the last good copy of the config
LAST_GOOD = "running"  # that folder, in `data`
DAGSTER_UI = "NEWSPOSTS_DAGSTER_UI"
DAGSTER_PREFIX = "NEWSPOSTS_DAGSTER_PREFIX"  # of every name in the user's own Dagster
TOKEN_FILE = "dagster.token"

_LIBPQ_VARIABLES = {
    "host": "PGHOST",
    "port": "PGPORT",
    "user": "PGUSER",
    "password": "PGPASSWORD",
    "dbname": "PGDATABASE",
    "sslmode": "PGSSLMODE",
}


@dataclass(frozen=True)
class Home:
    """A home as one of its newsrooms sees it. It is opened as main."""

    path: Path
    config: Config
    store: Store
    _top: Config | None = field(default=None, repr=False)  # None in main, whose own config it is

    @property
    def name(self) -> str:
        return self.store.newsroom

    @functools.cached_property
    def has_newsrooms(self) -> bool:
        """Cached, since a listing asks for each of its rows, and pydantic's private attributes are slow."""
        return self.config.has_newsrooms

    @property
    def main(self) -> "Home":
        """Even if it is empty. Its config has the whole home's settings, and its store the desk's sessions."""
        return Home(self.path, self._top, self.store.of(MAIN)) if self._top else self

    @property
    def newsrooms(self) -> dict[str, "Home"]:
        """All that are in the config, by name, without an empty main."""
        main = self.main
        return {
            name: main if name == MAIN else Home(self.path, config, self.store.of(name), main.config)
            for name, config in main.config.all_newsrooms.items()
        }

    def newsroom(self, name: str) -> "Home":
        if found := self.newsrooms.get(name):
            return found
        raise BadUsage(f'no newsroom is named "{name}"; {suggest(name, self.newsrooms)}')

    def removed(self, name: str) -> "Home":
        """One that is stored, but no longer in the config: enough to read it and to stop what it left waiting."""
        top = self.main.config
        return Home(self.path, top.left_behind(name), self.store.of(name), top)

    def environment(self) -> dict[str, str]:
        """What Dagster, psql and newsposts itself need to work on this home. Also puts `dagster.yaml` in place."""
        dagster_home = self.store.folder / "dagster"
        write_atomically(dagster_home / DAGSTER_FILE, _instance_settings(self.path), 0o600)
        parts = _url_parts(self.store.url)
        # With a plain postgresql:// URL, SQLAlchemy picks psycopg 3, on which Dagster's event log fails.
        query = urlencode(
            parts | {"options": f"{parts.get('options', '')} -csearch_path=dagster".strip()}, quote_via=quote
        )
        programs = [str(Path(sys.executable).parent), str(client_programs()), os.environ.get("PATH", "")]
        return {
            **{name: value for name, value in variables(self.path).items() if name == REDIS_URL},
            HOME: str(self.path),
            DATABASE_URL: self.store.url,
            "DAGSTER_HOME": str(dagster_home),
            "NEWSPOSTS_DAGSTER_URL": f"postgresql+psycopg2:///?{query}",
            "PATH": os.pathsep.join(filter(None, programs)),
            **{name: parts[key] for key, name in _LIBPQ_VARIABLES.items() if key in parts},
        }


def _instance_settings(home: Path) -> bytes:
    settings = yaml.safe_load(bundled(DAGSTER_FILE).read_bytes())
    if (own := home / DAGSTER_FILE).exists():
        try:
            settings |= load_yaml(read_up_to(own, MAX_BYTES)) or {}
        except TooLarge as error:
            raise BadUsage(f"{own} {error}") from None
        except (yaml.YAMLError, TypeError, ValueError) as error:
            raise BadUsage(f"{own} is not a YAML mapping: {explain(error)}") from None
    return yaml.safe_dump({key: value for key, value in settings.items() if value is not None}).encode()


def _url_parts(url: str) -> dict[str, str]:
    try:
        parts = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except psycopg.ProgrammingError:
        raise BadUsage(f"{DATABASE_URL} is not a Postgres URL; write postgresql://USER:PASSWORD@HOST/NAME") from None
    secrets.remember(parts.get("password", ""))
    return parts


def connection_arguments(url: str) -> tuple[str, dict[str, str]]:
    """For Postgres's own programs: an address for their command line, and the password for their environment."""
    parts = _url_parts(url)
    password = parts.pop("password", None)
    return make_conninfo(**parts), {"PGPASSWORD": password} if password else {}


def data_folder(home: Path) -> Path:
    data = home / "data"
    data.mkdir(0o700, exist_ok=True)
    return data


def ui_token(data: Path) -> str:
    """Opens Dagster's UI under `up`. It is kept across restarts, so that scripts and bookmarks go on working."""
    path = data / TOKEN_FILE
    if not (path.exists() and path.read_text().strip()):
        write_atomically(path, token_urlsafe(32).encode(), 0o600)
    return path.read_text().strip()


def _check_if_reachable(store: Store) -> None:
    with suppress(psycopg.Error, OSError), store.connect() as db:
        copies.check(store, db)


@contextmanager
def open_store(path: Path, given: Mapping[str, str], newsrooms: int = 1) -> Iterator[Store]:
    """Reach or start the database that these variables name, migrate it, and hold it if it may be a copy."""
    data = data_folder(path)
    if outside := given.get(DATABASE_URL):
        _url_parts(outside)
    with nullcontext(outside) if outside else embedded_postgres(data, newsrooms) as url:
        store = Store(url, data, given.get(SECRET_KEY), embedded=not outside)
        with store.connect() as db:
            migrate_all(db)
            copies.check(store, db)
        try:
            yield store
        finally:  # so that a snapshot which was taken meanwhile is an earlier state
            _check_if_reachable(store)


@contextmanager
def open_home(path: Path) -> Iterator[Home]:
    config = load_config(path)
    with open_store(path, variables(path), 1 + len(config.newsrooms)) as store:
        yield Home(path, config, store)


@functools.lru_cache(maxsize=1)
def _load(path: Path, folder: Path, _version: object) -> Home:
    given = variables(folder)
    if not (url := given.get(DATABASE_URL)):
        raise BadUsage(f"{DATABASE_URL} is not set; name your Postgres in it, or use newsposts exec -- dagster dev")
    _url_parts(url)
    config, store = load_running_config(folder), Store(url, data_folder(path), given.get(SECRET_KEY))
    if CONFIG_FOLDER not in os.environ:  # in someone else's Dagster, no command of ours may have run first
        with suppress(psycopg.OperationalError), store.connect() as db:
            migrate_all(db)
    _check_if_reachable(store)
    return Home(path, config, store)


def current_home() -> Home:
    """For Dagster's processes. It is read again whenever the config changes."""
    path = Path(os.environ.get(HOME, ".")).resolve()
    folder = Path(os.environ.get(CONFIG_FOLDER) or path)
    files = [folder / CONFIG_FILE, folder / ENV_FILE]
    return _load(path, folder, tuple(file.exists() and file.stat().st_mtime_ns for file in files))
