"""The token that opens Dagster's UI under `up`."""

import secrets
from pathlib import Path

from newsposts_dagster.core.files import write_whole

TOKEN_FILE = "dagster.token"


def ui_token(data: Path) -> str:
    """Kept across restarts, so that scripts and bookmarks go on working."""
    path = data / TOKEN_FILE
    if not (path.exists() and path.read_text().strip()):
        write_whole(path, secrets.token_urlsafe(32).encode(), 0o600)
    return path.read_text().strip()
