"""Ties a channel to the destination and account of its first contact."""

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.outcomes import Blocked, NotWritten
from newsposts_dagster.channels.private_accounts import is_same, shown, shown_destination
from newsposts_dagster.core.database import Db, lock_transaction, scalar
from newsposts_dagster.publishing.holds import copy_pause
from newsposts_dagster.store.accounts import on_same_account


def awaits_pin(db: Db, name: str, channel: Channel) -> bool:
    """Whether posts wait for an account that is not known yet, and that an edit of the config could swap unseen."""
    query = """SELECT NOT EXISTS (SELECT FROM channels WHERE name = %(name)s AND account_key IS NOT NULL)
                      AND EXISTS (SELECT FROM publish_log WHERE channel = %(name)s AND state = 'scheduled')"""
    return channel.names_account and bool(scalar(db, query, {"name": name}))


def require_pin(db: Db, name: str, channel: Channel, account: str | None = None) -> None:
    """Raise `Blocked` if the channel was first used with another server or account."""
    query = "SELECT destination, account FROM channels WHERE name = %s AND account_key IS NOT NULL"
    for was in db.execute(query, [name]):
        if not is_same(was.destination, channel.destination) or not (account is None or is_same(was.account, account)):
            reason = (
                f"it was first used with {shown(channel, was.destination)} (account {shown(channel, was.account)}), "
                "and its settings now name another; put them back, or give the new destination a new channel name"
            )
            raise Blocked(NotWritten(reason, "hold"))


def pin(db: Db, name: str, channel: Channel, account: str) -> None:
    """Raises `Blocked` as `require_pin` does. A new name for an account that is paused is paused too."""
    with db.transaction():
        lock_transaction(db, "pins")  # so that two names which meet their account at once see each other
        is_first = db.execute(
            """INSERT INTO channels (name, destination, account) VALUES (%s, %s, %s) ON CONFLICT (name) DO UPDATE
               SET destination = excluded.destination, account = excluded.account WHERE channels.destination IS NULL""",
            [name, shown_destination(channel), shown(channel, account)],
        ).rowcount
        if is_first:
            names = on_same_account(db, name)
            copy_pause(db, names, names)
    require_pin(db, name, channel, account)
