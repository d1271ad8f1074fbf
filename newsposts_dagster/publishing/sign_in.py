"""Signs in to a channel's account, which must be the one that the channel was pinned to at its first contact."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import TypeVar

import psycopg

from newsposts_dagster.channels.base import Channel, Session
from newsposts_dagster.channels.outcomes import Blocked, NotWritten
from newsposts_dagster.channels.private_accounts import is_same, shown, shown_destination
from newsposts_dagster.clients.http.wire import Wire
from newsposts_dagster.core.database import Db, Store
from newsposts_dagster.core.text import explain
from newsposts_dagster.publishing.credentials import open_session
from newsposts_dagster.store import accounts, channel_config

T = TypeVar("T")


class OwnedElsewhere(Blocked):
    """The account is another newsroom's. Neither knows of the other's posts, so both could post one story."""

    def __init__(self, owner: accounts.Owner, newsroom: str, name: str) -> None:
        reason = (
            f'its account belongs to the newsroom "{owner.newsroom}", and two newsrooms could post one story twice. '
            f'Use another account; or take it out of "{owner.newsroom}", and run newsposts --newsroom {newsroom} '
            f"claim {name}. If the newsroom was only renamed: newsposts rename newsroom {owner.newsroom} {newsroom}"
        )
        super().__init__(NotWritten(reason, "hold"))
        self.owner = owner


def read_only(call: Callable[[], T]) -> T | NotWritten:
    """The result of a platform call that cannot create a post, or why it failed."""
    try:
        return call()
    except Blocked as blocked:
        return blocked.outcome
    except psycopg.Error:
        raise
    except Exception as error:  # a lost reply, or one in a shape that the platform's file did not expect
        return NotWritten(explain(error), "retry")


def may_not_read(seen: object) -> bool:
    """Whether a read failed in a way that trying again would not fix, as when the token lacks the scope."""
    return isinstance(seen, NotWritten) and seen.then in ("hold", "fail")


def or_blocked(result: T | NotWritten) -> T:
    if isinstance(result, NotWritten):
        raise Blocked(result)
    return result


@contextmanager
def signed_in(store: Store, db: Db, name: str, channel: Channel) -> Iterator[Session]:
    """Raises `Blocked` unless the credentials work, and belong to the pinned account."""
    with closing(Wire(channel.timeout)) as wire:
        session = open_session(store, db, name, channel, wire)
        require_pin(db, name, channel)  # before a credential goes to a server that is new
        account = or_blocked(read_only(lambda: channel.identify(session)))
        pin(db, name, channel, account)
        yield replace(session, account=account)


def pin(db: Db, name: str, channel: Channel, account: str) -> None:
    """A channel is not pinned to another newsroom's account, so the right credential can still be put in."""
    require_pin(db, name, channel, account)
    where = shown_destination(channel), shown(channel, account)
    if not channel.has_local_page:
        owner = accounts.claim(db, *where, on_any_server=channel.has_global_account_ids)
        if owner.newsroom != db.newsroom:
            raise OwnedElsewhere(owner, db.newsroom, name)
    channel_config.pin(db, name, *where)
    require_pin(db, name, channel, account)


def require_pin(db: Db, name: str, channel: Channel, account: str | None = None) -> None:
    """Raise `Blocked` if the channel was first used with another server or account."""
    query = "SELECT destination, account FROM channels WHERE name = %s AND account_key IS NOT NULL"
    for server, pinned in db.all(tuple[str, str], query, [name]):
        if not is_same(server, channel.destination) or not (account is None or is_same(pinned, account)):
            reason = (
                f"it was first used with {shown(channel, server)} (account {shown(channel, pinned)}), "
                "and its settings now name another; put them back, or give the new destination a new channel name"
            )
            raise Blocked(NotWritten(reason, "hold"))


def awaits_pin(db: Db, name: str, channel: Channel) -> bool:
    """Whether posts wait for an account that is not known yet, and that an edit of the config could swap unnoticed."""
    query = """SELECT NOT EXISTS (SELECT FROM channels WHERE name = %(name)s AND account_key IS NOT NULL)
                      AND EXISTS (SELECT FROM publish_log WHERE channel = %(name)s AND state = 'scheduled')"""
    return channel.names_account and db.one(bool, query, {"name": name})
