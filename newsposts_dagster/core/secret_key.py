"""The home's secret key (NEWSPOSTS_SECRET_KEY, or a generated file), and the tokens and sign-in links made with it."""

import base64
import hmac
import json
import secrets
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, Store, lock_transaction
from newsposts_dagster.core.desk_paths import desk_path
from newsposts_dagster.core.files import write_atomically

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

KEY_FILE = "secret.key"
LINK_LIFETIME = timedelta(days=3)


def _saved(path: Path) -> str:
    return path.read_text().strip() if path.exists() else ""


def has_key(store: Store) -> bool:
    return bool(store.secret_key or _saved(store.folder / KEY_FILE))


def derive_key(store: Store, db: Db, purpose: str) -> bytes:
    """32 bytes for one purpose alone. A blank key counts as none, since anyone could sign with it."""
    path = store.folder / KEY_FILE
    if not has_key(store):
        with db.transaction():
            lock_transaction(db, "secret key", whole_home=True)
            if not _saved(path):
                write_atomically(path, secrets.token_urlsafe(32).encode(), 0o600)
    return hmac.digest((store.secret_key or _saved(path)).encode(), purpose.encode(), "sha256")


def fingerprint(store: Store, db: Db) -> str:
    """Identifies the key without revealing it."""
    return derive_key(store, db, "fingerprint").hex()[:16]


def cipher(store: Store, db: Db, purpose: str) -> "Fernet":
    from cryptography.fernet import Fernet

    return Fernet(base64.urlsafe_b64encode(derive_key(store, db, purpose)))


class ExpiringTokens:
    """Expiring tokens that only this home can make or read. One made for one purpose serves no other."""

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


def link_tokens(store: Store, db: Db) -> ExpiringTokens:
    """Each holds an editor's name and the path to open."""
    return ExpiringTokens(store, db, "desk link")


def signin_link(
    store: Store, db: Db, desk_url: str, editor: str, to: str = "/", lifetime: timedelta = LINK_LIFETIME
) -> str:
    """It works until it expires, however often it is opened: a mail scanner may open it before the editor does."""
    token = link_tokens(store, db).make([editor, desk_path(store.newsroom) + to], lifetime)
    return f"{desk_url.rstrip('/')}/signin?{urlencode({'token': token})}"
