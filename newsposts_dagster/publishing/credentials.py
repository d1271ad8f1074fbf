"""Keeps tokens that rotate: refreshed under a lock, and stored, encrypted, before use."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import psycopg
from cryptography.fernet import Fernet, InvalidToken

from newsposts_dagster.channels.base import Channel, Session, Tokens
from newsposts_dagster.channels.outcomes import Blocked, NotWritten
from newsposts_dagster.channels.private_accounts import mask_addresses, shown_destination
from newsposts_dagster.clients.http.wire import Wire
from newsposts_dagster.core import secrets
from newsposts_dagster.core.database import Db, Store, advisory_lock
from newsposts_dagster.core.secret_key import cipher
from newsposts_dagster.store.accounts import sealed_tokens, store_tokens

LOCK_WAIT = 60
RECONNECTS = 30


def tokens_lock(name: str) -> str:
    return f"tokens {name}"


@dataclass(frozen=True)
class StoredTokens:
    store: Store
    db: Db
    channel: str
    destination: str

    def _cipher(self) -> Fernet:
        return cipher(self.store, self.db, "credentials")

    def seal(self, secret: str) -> str:
        """For a secret that belongs in a post's handle, such as an upload's address."""
        return self._cipher().encrypt(secret.encode()).decode()

    def unseal(self, sealed: str) -> str | None:
        """None if the secret key has changed."""
        with suppress(InvalidToken):
            return self._cipher().decrypt(sealed).decode()
        return None

    def load(self) -> Tokens | None:
        if (sealed := sealed_tokens(self.db, self.channel, self.destination)) is None:
            return None
        try:
            return _remembered(json.loads(self._cipher().decrypt(sealed)))
        except InvalidToken:
            reason = f"its tokens were stored under another NEWSPOSTS_SECRET_KEY; run newsposts connect {self.channel}"
            raise Blocked(NotWritten(reason, "hold")) from None

    def save(self, tokens: Tokens) -> None:
        sealed = self._cipher().encrypt(json.dumps(_remembered(tokens)).encode())
        store_tokens(self.db, self.channel, self.destination, sealed)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with advisory_lock(self.db, tokens_lock(self.channel), LOCK_WAIT) as held:
            if not held:
                raise Blocked(NotWritten("another worker is renewing its tokens", "retry"))
            yield

    def renew(self, stale: Tokens | None, refresh: Callable[[Tokens | None], Tokens]) -> Tokens:
        with self._locked():
            if (stored := self.load()) is not None and stored != stale:
                return stored
            fresh = refresh(stored)
            try:
                self.save(fresh)
            except psycopg.OperationalError:  # the old refresh token is spent, so these are the only ones that work
                self.store.retry_write(lambda db: replace(self, db=db).save(fresh), RECONNECTS)
                raise
            return fresh

    def overwrite(self, tokens: Tokens) -> None:
        """For a new sign-in. It waits for a renewal in progress, which would store the old one's tokens over it."""
        with self._locked():
            self.save(tokens)


def _remembered(tokens: Tokens) -> Tokens:
    for name, value in tokens.items():
        if name.lower().endswith(("token", "jwt")):
            secrets.remember(str(value))
    return tokens


def open_session(store: Store, db: Db, name: str, channel: Channel, wire: Wire) -> Session:
    mask_addresses(channel)
    return Session(name, wire, db, store.own_folder, StoredTokens(store, db, name, shown_destination(channel)))
