"""The home's secret key: NEWSPOSTS_SECRET_KEY, or one generated into the home."""

import base64
import hmac
import secrets
from typing import TYPE_CHECKING

from newsposts_dagster.core.database import Db, Store, lock_transaction
from newsposts_dagster.core.files import write_whole

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


def derive_key(store: Store, db: Db, purpose: str) -> bytes:
    """32 bytes for one purpose alone."""
    path = store.folder / "secret.key"
    if store.secret_key is None and not path.exists():
        with db.transaction():
            lock_transaction(db, "secret key")
            if not path.exists():
                write_whole(path, secrets.token_urlsafe(32).encode(), 0o600)
    return hmac.digest((store.secret_key or path.read_text().strip()).encode(), purpose.encode(), "sha256")


def cipher(store: Store, db: Db, purpose: str) -> "Fernet":
    from cryptography.fernet import Fernet

    return Fernet(base64.urlsafe_b64encode(derive_key(store, db, purpose)))
