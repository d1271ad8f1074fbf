"""The home of a long-lived Dagster process."""

import functools
import os
from pathlib import Path

from newsposts_dagster.config import CONFIG_FILE, ENV_FILE
from newsposts_dagster.runtime.home import CONFIG_FOLDER, HOME, Home, home_from_environment


@functools.lru_cache(maxsize=1)
def _load(_version: object) -> Home:
    return home_from_environment()


def current_home() -> Home:
    """Read again whenever the config changes."""
    folder = Path(os.environ.get(CONFIG_FOLDER) or os.environ.get(HOME, "."))
    files = [folder / CONFIG_FILE, folder / ENV_FILE]
    return _load(tuple((path, path.exists() and path.stat().st_mtime_ns) for path in files))
