"""Where editors reach the desk."""

from pathlib import Path

from newsposts_dagster.runtime.home import Home

USUAL_URL = "http://127.0.0.1:3001"


def address_file(home: Home) -> Path:
    """Holds the desk's address on this machine, while it is served."""
    return home.store.folder / "desk.url"


def desk_url(home: Home) -> str:
    try:
        return (home.config.public_url or address_file(home).read_text()).rstrip("/")
    except FileNotFoundError:
        return USUAL_URL
