"""Personal links that sign an editor in to the desk, and the expiring tokens that they and its cookies carry."""

import json
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, Store
from newsposts_dagster.core.secret_key import cipher

LINK_LIFETIME = timedelta(days=3)


class Seal:
    """Values that only this home can read or make. A token made for one purpose serves no other."""

    def __init__(self, store: Store, db: Db, purpose: str) -> None:
        self._fernet = cipher(store, db, purpose)

    def make(self, value: object, lifetime: timedelta) -> str:
        content = json.dumps([value, int((now() + lifetime).timestamp())], separators=(",", ":"), ensure_ascii=False)
        return self._fernet.encrypt(content.encode()).decode().rstrip("=")

    def read(self, token: str) -> Any:
        """None if it is forged, damaged or expired."""
        from cryptography.fernet import InvalidToken

        try:
            value, expires = json.loads(self._fernet.decrypt(token + "=" * (-len(token) % 4)))
        except (InvalidToken, ValueError):
            return None
        return value if now().timestamp() < expires else None


def link_tokens(store: Store, db: Db) -> Seal:
    """Each holds an editor's name and the path to open."""
    return Seal(store, db, "desk link")


def signin_link(
    store: Store, db: Db, desk_url: str, editor: str, to: str = "/", lifetime: timedelta = LINK_LIFETIME
) -> str:
    """It works until it expires, however often it is opened: a mail scanner may open it before the editor does."""
    return f"{desk_url.rstrip('/')}/signin?{urlencode({'token': link_tokens(store, db).make([editor, to], lifetime)})}"
