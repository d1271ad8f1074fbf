"""The record of each channel that the config has ever named: when it came and left, and the account it is pinned to."""

from dataclasses import dataclass
from datetime import datetime

from newsposts_dagster.channels.private_accounts import is_same
from newsposts_dagster.core.database import Db, lock_transaction
from newsposts_dagster.store import requests
from newsposts_dagster.store.accounts import on_same_account
from newsposts_dagster.store.alerts import AlertCode, clear_alert
from newsposts_dagster.store.pauses import copy_pause


@dataclass(frozen=True)
class ChannelRecord:
    name: str
    destination: str | None
    account: str | None
    account_key: str | None
    configured_for: str | None
    added_at: datetime | None
    left_at: datetime | None
    renamed_to: str | None
    held: str | None

    def is_for(self, destination: str) -> bool:
        own = self.destination or self.configured_for
        return own is not None and is_same(own, destination)

    @property
    def has_own_account(self) -> bool:
        """False before first contact, and for a channel such as an outbox, whose account is just its name."""
        return self.account is not None and not is_same(self.account, self.name)


def known_channels(db: Db) -> dict[str, ChannelRecord]:
    query = f"SELECT {', '.join(ChannelRecord.__dataclass_fields__)} FROM channels ORDER BY name"
    return {row.name: row for row in db.all(ChannelRecord, query)}


def lock_known_channels(db: Db) -> dict[str, ChannelRecord]:
    """For a transaction that records an edit of the config. It adds the channels that so far have only drafts."""
    lock_transaction(db, "pins")
    db.execute("SELECT note_drafted_channels()")
    return known_channels(db)


def mark_left(db: Db, name: str) -> None:
    db.execute("UPDATE channels SET left_at = now() WHERE name = %s", [name])
    clear_alert(db, AlertCode.CHANNEL_HELD, name)


def mark_configured(db: Db, name: str, destination: str, was: ChannelRecord | None) -> bool:
    """Returns whether it counts as a new channel."""
    has_posts = db.one(bool, "SELECT EXISTS (SELECT FROM publish_log WHERE channel = %s)", [name])
    # One that returns without ever having posted may be a new name that a worker with the older config saw leave.
    is_new = not (was and was.added_at) or bool(was.renamed_to or (was.left_at and not has_posts))
    if was and was.renamed_to and not has_posts:  # a name that was given up is free for any account
        db.execute("DELETE FROM channels WHERE name = %s", [name])
    if was and was.left_at:
        requests.retry_given_up(db, name, was.left_at)
    db.execute(
        """INSERT INTO channels AS c (name, configured_for, added_at) VALUES (%s, %s, now())
           ON CONFLICT (name) DO UPDATE SET configured_for = excluded.configured_for, left_at = NULL, renamed_to = NULL,
                                            added_at = CASE WHEN %s THEN now() ELSE c.added_at END""",
        [name, destination, is_new],
    )
    return is_new


def pin(db: Db, name: str, destination: str, account: str) -> None:
    """Only the first pin counts. A new channel on a paused account is paused too."""
    with db.transaction():
        lock_transaction(db, "pins")  # so that two channels which meet their account at once see each other
        is_first = db.execute(
            """INSERT INTO channels (name, destination, account) VALUES (%s, %s, %s) ON CONFLICT (name) DO UPDATE
               SET destination = excluded.destination, account = excluded.account WHERE channels.destination IS NULL""",
            [name, destination, account],
        ).rowcount
        if is_first:
            names = on_same_account(db, name)
            copy_pause(db, names, names)
