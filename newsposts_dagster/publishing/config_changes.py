"""Notices channels that join the config or leave it, and tells which of them only changed their name."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from psycopg.rows import class_row

from newsposts_dagster.channels.private_accounts import is_same, shown_destination
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db, lock_transaction, scalar
from newsposts_dagster.publishing import removed_channels
from newsposts_dagster.publishing.holds import copy_pause
from newsposts_dagster.store.alerts import clear_alert
from newsposts_dagster.store.channel_history import conceal_stored


@dataclass(frozen=True)
class Known:
    """A row of `channels`."""

    name: str
    destination: str | None
    account: str | None
    account_key: str | None
    configured_for: str | None
    added_at: datetime | None
    left_at: datetime | None
    renamed_to: str | None

    def is_for(self, destination: str) -> bool:
        own = self.destination or self.configured_for
        return own is not None and is_same(own, destination)


def known_channels(db: Db) -> dict[str, Known]:
    query = f"SELECT {', '.join(Known.__dataclass_fields__)} FROM channels ORDER BY name"
    return {row.name: row for row in db.cursor(row_factory=class_row(Known)).execute(query)}


def note_config(db: Db, settings: ChannelSettings) -> None:
    """Record which channels the config names now. It writes only after an edit."""
    known = known_channels(db)
    for name in known.keys() & settings.channels.keys():
        row = known[name]
        conceal_stored(db, settings.channels[name], {row.destination, row.account, row.configured_for})
    if _is_recorded(settings, known):
        return
    with db.transaction():
        lock_transaction(db, "pins")
        db.execute("SELECT note_drafted_channels()")
        known = known_channels(db)
        for name in known.keys() - settings.channels.keys():
            if not known[name].left_at:
                db.execute("UPDATE channels SET left_at = now() WHERE name = %s", [name])
                clear_alert(db, f"channel {name}")
        for name in settings.channels:
            _note_present(db, settings, known, name)


def _is_recorded(settings: ChannelSettings, known: dict[str, Known]) -> bool:
    recorded = {name: row.added_at and row.configured_for for name, row in known.items() if not row.left_at}
    return recorded == {name: shown_destination(channel) for name, channel in settings.channels.items()}


def _note_present(db: Db, settings: ChannelSettings, known: dict[str, Known], name: str) -> None:
    channel, was = settings.channels[name], known.get(name)
    has_posts = scalar(db, "SELECT EXISTS (SELECT FROM publish_log WHERE channel = %s)", [name])
    # One that returns without ever having posted may be a new name that a worker with the older config saw leave.
    is_new = not (was and was.added_at) or bool(was.renamed_to or (was.left_at and not has_posts))
    if was and was.renamed_to and not has_posts:  # a name that was given up is free for any account
        db.execute("DELETE FROM channels WHERE name = %s", [name])
    if was and was.left_at:
        removed_channels.retry_requests(db, name, was.left_at)
    db.execute(
        """INSERT INTO channels AS c (name, configured_for, added_at) VALUES (%s, %s, now())
           ON CONFLICT (name) DO UPDATE SET configured_for = excluded.configured_for, left_at = NULL, renamed_to = NULL,
                                            added_at = CASE WHEN %s THEN now() ELSE c.added_at END""",
        [name, shown_destination(channel), is_new],
    )
    if is_new:
        # Where no contact can show whether it is one of those that have gone, a pause is the safe guess.
        maybe = [
            row.name
            for row in _gone(settings, known)
            if (row.is_for(channel.destination) or not row.configured_for)
            and not (row.account_key and channel.names_account)
        ]
        copy_pause(db, maybe, [name])


def _gone(settings: ChannelSettings, known: dict[str, Known]) -> list[Known]:
    return [row for row in known.values() if row.name not in settings.channels and not row.renamed_to]


@dataclass(frozen=True)
class Edits:
    """What follows from the edits of the config so far."""

    renamed: dict[str, str]  # each old name whose history is still to be carried over, and its new one
    to_identify: list[str]  # channels that have made no contact, and may be on another's account
    undecided: list[str]  # the names that have gone which those may turn out to replace

    def involve(self, name: str) -> bool:
        return name in self.to_identify or name in self.renamed.values()


def edits(db: Db, settings: ChannelSettings) -> Edits:
    known = known_channels(db)
    present = [known[name] for name in settings.channels if name in known]
    to_identify = [
        row.name
        for row in present
        if not row.account_key
        and (channel := settings.channels[row.name]).names_account
        and any(other.is_for(channel.destination) for other in known.values() if other is not row)
    ]
    gone = _gone(settings, known)
    renamed = {row.name: new for row in gone if (new := _successor(settings, row, gone, present))}
    for name in removed_channels.with_waiting_posts(db, settings):  # drafted under the old config, after the rename
        if name in known and (new := known[name].renamed_to) in settings.channels:
            renamed[name] = str(new)
    hopeful = _answering(db, to_identify)
    undecided = [row.name for row in gone if any(row.is_for(settings.channels[n].destination) for n in hopeful)]
    return Edits(renamed, to_identify, undecided)


def _answering(db: Db, names: Collection[str]) -> list[str]:
    query = "SELECT name FROM channels WHERE name = ANY(%s::text[]) AND held IS NULL"
    return [row.name for row in db.execute(query, [list(names)])] if names else []


def _successor(settings: ChannelSettings, old: Known, gone: list[Known], present: list[Known]) -> str | None:
    """A channel that came as or after this one went, on the same account.

    Where accounts cannot be compared, it is the one channel that took its place for the same destination in one edit.
    """
    later = [
        row
        for row in present
        if old.left_at and row.added_at and row.added_at >= old.left_at
        if old.is_for(settings.channels[row.name].destination)
    ]
    if on_its_account := [row for row in later if old.account_key and row.account_key == old.account_key]:
        return on_its_account[0].name
    in_its_place = [row for row in later if row.added_at == old.left_at]
    if len(in_its_place) != 1:
        return None
    [new] = in_its_place
    channel = settings.channels[new.name]
    alone = [row for row in gone if row.left_at == old.left_at and row.is_for(channel.destination)] == [old]
    comparable = old.account_key and (channel.names_account or has_own_account(new))
    return new.name if alone and not comparable else None


def has_own_account(row: Known) -> bool:
    """Whether it is pinned to an account that is more than its name, as an outbox's is not."""
    return row.account is not None and not is_same(row.account, row.name)
