"""WebSub subscriptions as they are stored, and what a hub's calls do to them.

added > asked > verified, which lasts for the hub's lease > asked again at half time
        asked > refused, unanswered or denied > asked again later
no longer wanted > asked to end > deleted, once that is verified or has been tried enough
"""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Literal

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.secrets import MASK
from newsposts_dagster.core.text import explain
from newsposts_dagster.ingest.push.hooks import HOOKS_PATH, new_token

CALLBACK_PATH = "/websub"
LEASE = timedelta(days=5)  # as asked for; the hub chooses
LONGEST_LEASE = timedelta(days=30)  # a hub may lose a subscription without a word
SOONEST_RENEWAL = timedelta(seconds=30)
AFTER_DENIAL = timedelta(days=1)
LONGEST_CHALLENGE = 2000
SIGNATURES = ("sha1", "sha256", "sha384", "sha512")


@dataclass(frozen=True)
class Subscription:
    """A row of `websub_subscriptions`. sql/056_websub.sql describes the columns."""

    token: str
    secret: str
    address: str
    own_host: str | None
    hub: str
    topic: str
    desk_url: str
    mode: Literal["subscribe", "unsubscribe"]
    pending: bool
    signed: bool
    denied: bool
    error: str | None
    tries: int
    ask_at: datetime
    expires_at: datetime | None

    @property
    def callback(self) -> str:
        return f"{self.desk_url}{HOOKS_PATH}{CALLBACK_PATH}/{self.token}"

    def is_active(self, at: datetime) -> bool:
        return self.expires_at is not None and self.expires_at > at

    def quoted(self, words: str) -> str:
        """A hub's words may repeat what it was sent."""
        return explain(words.replace(self.token, MASK).replace(self.secret, MASK), 200)


_SELECT = f"SELECT {', '.join(field.name for field in fields(Subscription))} FROM websub_subscriptions"


def stored_subscriptions(db: Db) -> list[Subscription]:
    """The one whose next request is due first comes first."""
    return db.all(Subscription, f"{_SELECT} ORDER BY ask_at")


def find_subscription(db: Db, token: str) -> Subscription | None:
    return db.first(Subscription, f"{_SELECT} WHERE token = %s", [token])


def add(db: Db, address: str, own_host: str | None, hub: str, topic: str, desk_url: str, at: datetime) -> None:
    db.execute(
        """INSERT INTO websub_subscriptions (token, secret, address, own_host, hub, topic, desk_url, ask_at)
           VALUES (%s, %s, %s, %s, %s, %s, %s, %s)""",
        [new_token(), new_token(), address, own_host, hub, topic, desk_url, at],
    )


def end(db: Db, token: str, at: datetime) -> None:
    query = """UPDATE websub_subscriptions SET mode = 'unsubscribe', pending = false, tries = 0, ask_at = %s
               WHERE token = %s"""
    db.execute(query, [at, token])


def delete(db: Db, token: str) -> None:
    db.execute("DELETE FROM websub_subscriptions WHERE token = %s", [token])


def note_try(db: Db, token: str, hub: str, again_at: datetime) -> None:
    query = "UPDATE websub_subscriptions SET hub = %s, tries = tries + 1, ask_at = %s WHERE token = %s"
    db.execute(query, [hub, again_at, token])


def note_request(db: Db, token: str, *, signed: bool) -> None:
    """Commit it before the request leaves: a hub may verify before it answers."""
    query = "UPDATE websub_subscriptions SET pending = true, signed = %s, denied = false, error = NULL WHERE token = %s"
    db.execute(query, [signed, token])


def note_failure(db: Db, before: Subscription, error: str, *, refused: bool, wait: datetime | None = None) -> None:
    """Unless the hub has verified meanwhile. A request that it `refused` is not to be confirmed."""
    db.execute(
        """UPDATE websub_subscriptions
           SET error = %(error)s, pending = NOT %(refused)s, signed = signed AND %(signed)s,
               ask_at = greatest(ask_at, %(wait)s)
           WHERE token = %(token)s AND pending""",
        {"error": error, "refused": refused, "signed": before.signed, "wait": wait, "token": before.token},
    )


def answer_hub(db: Db, token: str, query: Mapping[str, str]) -> str | None:
    """The body that answers a hub's GET: a verification or a denial. None if nothing here asked for it."""
    mode, challenge = query.get("hub.mode"), query.get("hub.challenge", "")
    if not (row := find_subscription(db, token)) or query.get("hub.topic") != row.topic:
        return None
    if mode == "denied":
        _deny(db, row, query.get("hub.reason", ""))
        return ""
    if not (row.pending and mode == row.mode and 0 < len(challenge) <= LONGEST_CHALLENGE):
        return None
    if mode == "unsubscribe":
        delete(db, token)
        return challenge
    lease, at = lease_of(query.get("hub.lease_seconds", "")), now()
    verified = db.execute(
        """UPDATE websub_subscriptions SET pending = false, error = NULL, tries = 0, ask_at = %s, expires_at = %s
           WHERE token = %s AND mode = 'subscribe'""",
        [at + renewal(lease), at + lease, token],
    )
    return challenge if verified.rowcount else None


def renewal(lease: timedelta) -> timedelta:
    return max(lease / 2, SOONEST_RENEWAL)


def lease_of(seconds: str) -> timedelta:
    if not (seconds.isascii() and seconds.isdigit()):
        return LEASE
    return min(timedelta(seconds=int(seconds[:12])), LONGEST_LEASE)


def _deny(db: Db, row: Subscription, reason: str) -> None:
    if row.mode == "unsubscribe":
        delete(db, row.token)
    elif not row.denied:
        db.execute(
            """UPDATE websub_subscriptions
               SET denied = true, pending = false, expires_at = NULL, error = %s, ask_at = %s WHERE token = %s""",
            [row.quoted(reason) if reason.strip() else None, now() + AFTER_DENIAL, row.token],
        )


class SignatureCheck:
    """Of a delivery's `X-Hub-Signature`. It is fed the body piece by piece, so none of it is kept."""

    def __init__(self, secret: str, header: str) -> None:
        method, _, self._given = header.strip().lower().partition("=")
        self._mac = hmac.new(secret.encode(), digestmod=method) if method in SIGNATURES else None

    def update(self, piece: bytes) -> None:
        if self._mac:
            self._mac.update(piece)

    @property
    def passes(self) -> bool:
        return self._mac is not None and hmac.compare_digest(self._mac.hexdigest().encode(), self._given.encode())
