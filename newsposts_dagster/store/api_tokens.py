"""The HTTP API's tokens. Only a hash is stored, and deleting the row revokes the token."""

import hashlib
import re
import secrets
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.token_scopes import TokenScope


class Token(NamedTuple):
    id: str
    editor: str
    scopes: list[str]
    newsroom: str | None  # None is all of the editor's
    note: str | None
    created_at: datetime
    used_at: datetime | None


_COLUMNS = ", ".join(Token._fields)


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


def id_of(given: str) -> str:
    """From a token, or from its id."""
    return given.split("_")[1] if is_token(given) else given


def is_token(given: str) -> bool:
    return bool(re.fullmatch("newsposts_[0-9a-f]{8}_[0-9a-f]{64}", given))


def add_token(db: Db, editor: str, scopes: Collection[TokenScope], newsroom: str | None, note: str | None) -> str:
    secret = f"newsposts_{secrets.token_hex(4)}_{secrets.token_hex(32)}"
    db.execute(
        "INSERT INTO api_tokens (id, digest, editor, scopes, newsroom, note) VALUES (%s, %s, %s, %s, %s, %s)",
        [id_of(secret), _digest(secret), editor, [s.value for s in TokenScope if s in scopes], newsroom, note],
    )
    return secret


def use_token(db: Db, secret: str) -> Token | None:
    """The token, unless it is unknown or revoked. Records the use, at most once a minute."""
    return db.first(
        Token,
        f"""WITH used AS (UPDATE api_tokens SET used_at = now() WHERE digest = %(digest)s
                          AND (used_at IS NULL OR used_at < now() - interval '1 minute'))
            SELECT {_COLUMNS} FROM api_tokens WHERE digest = %(digest)s""",
        {"digest": _digest(secret)},
    )


def list_tokens(db: Db) -> list[Token]:
    return db.all(Token, f"SELECT {_COLUMNS} FROM api_tokens ORDER BY created_at, id")


def delete_token(db: Db, token_id: str) -> Token | None:
    return db.first(Token, f"DELETE FROM api_tokens WHERE id = %s RETURNING {_COLUMNS}", [token_id])


def revoke_tokens_except(db: Db, editors: list[str]) -> None:
    db.execute("DELETE FROM api_tokens WHERE editor <> ALL(%s::text[])", [editors])
