"""A channel is held while its platform cannot be used. Its posts stay scheduled, and spend no attempts."""

from datetime import timedelta
from enum import StrEnum

from newsposts_dagster.channels.outcomes import NotWritten
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import explain
from newsposts_dagster.store import copies
from newsposts_dagster.store.alerts import AlertCode, clear_alert, raise_alert

RETRY_UNREACHABLE = timedelta(minutes=1)
RETRY_BROKEN = timedelta(minutes=5)


class HoldCode(StrEnum):
    """Stored in `channels.hold_code`. `held` has the platform's own words."""

    RATE_LIMITED = "rate_limited"  # holds every channel of the account, for as long as the platform asks
    BROKEN = "broken"  # a dead credential, or settings that name another account: a person must act
    UNREACHABLE = "unreachable"


def is_held(db: Db, name: str, *, skip_backoff: bool) -> bool:
    """`skip_backoff` never skips a rate limit. Every channel is held while the database is."""
    query = """SELECT EXISTS (SELECT FROM channels WHERE held_until > now() AND name = ANY(on_same_account(%(name)s))
                                AND (throttled OR name = %(name)s AND NOT %(skip)s))"""
    return copies.is_held(db) or db.one(bool, query, {"name": name, "skip": skip_backoff})


def hold(db: Db, name: str, why: NotWritten) -> None:
    code = {"wait": HoldCode.RATE_LIMITED, "hold": HoldCode.BROKEN}.get(why.then, HoldCode.UNREACHABLE)
    until = why.until or now() + (RETRY_BROKEN if code is HoldCode.BROKEN else RETRY_UNREACHABLE)
    reason = explain(why.reason, 500)
    with db.transaction():
        db.execute(
            """INSERT INTO channels (name, hold_code, held, held_until) VALUES (%s, %s, %s, %s) ON CONFLICT (name)
               DO UPDATE SET hold_code = excluded.hold_code, held = excluded.held, held_until = excluded.held_until""",
            [name, code.value, reason, until],
        )
        if code is not HoldCode.RATE_LIMITED:
            raise_alert(db, AlertCode.CHANNEL_HELD, f'Channel "{name}" is held: {reason}', name)


def release(db: Db, name: str) -> None:
    query = "UPDATE channels SET hold_code = NULL, held = NULL, held_until = NULL WHERE name = %s AND held IS NOT NULL"
    with db.transaction():
        if db.execute(query, [name]).rowcount:
            clear_alert(db, AlertCode.CHANNEL_HELD, name)


def retry_held_now(db: Db) -> None:
    """For when the settings may have been fixed."""
    db.execute("UPDATE channels SET held_until = now() WHERE held IS NOT NULL AND NOT throttled")
