"""The home's secret key: NEWSPOSTS_SECRET_KEY, or one generated into the home."""

import base64
import hmac
import secrets
from pathlib import Path
from typing import TYPE_CHECKING

from newsposts_dagster.core.database import Db, Store, lock_transaction
from newsposts_dagster.core.files import write_whole

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

KEY_FILE = "secret.key"


def _saved(path: Path) -> str:
    return path.read_text().strip() if path.exists() else ""


def has_key(store: Store) -> bool:
    return bool(store.secret_key or _saved(store.folder / KEY_FILE))


def derive_key(store: Store, db: Db, purpose: str) -> bytes:
    """32 bytes for one purpose alone. A blank key counts as none, since anyone could sign with it."""
    path = store.folder / KEY_FILE
    if not has_key(store):
        with db.transaction():
            lock_transaction(db, "secret key")
            if not _saved(path):
                write_whole(path, secrets.token_urlsafe(32).encode(), 0o600)
    return hmac.digest((store.secret_key or _saved(path)).encode(), purpose.encode(), "sha256")


def fingerprint(store: Store, db: Db) -> str:
    """Tells one key from another, and opens nothing."""
    return derive_key(store, db, "fingerprint").hex()[:16]


def cipher(store: Store, db: Db, purpose: str) -> "Fernet":
    from cryptography.fernet import Fernet

    return Fernet(base64.urlsafe_b64encode(derive_key(store, db, purpose)))
