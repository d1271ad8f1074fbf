"""Carries a channel's posts, drafts, pause and tokens over to its new name."""

import logging
from contextlib import ExitStack, closing, suppress

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster.channels.private_accounts import shown, shown_destination
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.clients.http.wire import Wire
from newsposts_dagster.core.database import Db, Store, advisory_lock
from newsposts_dagster.core.errors import Outage, Refused
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.core.text import count
from newsposts_dagster.publishing import config_changes
from newsposts_dagster.publishing.concurrency import LOCK_WAIT, channel_lock
from newsposts_dagster.publishing.credentials import open_session, tokens_lock
from newsposts_dagster.publishing.sign_in import signed_in
from newsposts_dagster.store import channel_history, holds, posts, requests
from newsposts_dagster.store.alerts import NoticeCode, raise_alert
from newsposts_dagster.store.channel_config import ChannelRecord, known_channels

log = logging.getLogger(__name__)


def rename_channel(store: Store, settings: ChannelSettings, old: str, new: str) -> str:
    """The config names `new`, and no longer `old`. Returns what to tell the operator."""
    if new not in settings.channels:
        raise Refused(f'there is no channel "{new}" in the config; {suggest(new, settings.channels)}')
    if old in settings.channels:
        raise Refused(f'"{old}" is still a channel; take it out of the config, so that only "{new}" is left')
    channel = settings.channels[new]
    with store.connect() as db:
        config_changes.note_config(db, settings)
        if old not in (known := known_channels(db)):
            raise Refused(
                f'no channel was ever called "{old}"; {suggest(old, known.keys() - settings.channels.keys())}'
            )
        if (other := known[old].renamed_to) not in (None, new):
            raise Refused(f'"{old}" has been renamed to "{other}" already; rename that one')
        if known[old].account_key and channel.names_account and not known[new].account_key:
            with suppress(Blocked):  # it then takes the old name's pin, and is held if its account is another
                identify(store, db, new, channel)
        _require_same_account(channel, known[old], known_channels(db)[new])
        return carry_over(store, db, channel, old, new)


def follow_config(store: Store, db: Db, settings: ChannelSettings, name: str, *, skip_backoff: bool) -> None:
    """If this channel may be another under a new name, find out, and carry that one's history over."""
    channel, edits = settings.channels[name], config_changes.edits(db, settings)
    if name in edits.to_identify and not holds.is_held(db, name, skip_backoff=skip_backoff):
        try:
            identify(store, db, name, channel)
        except Blocked as blocked:
            holds.hold(db, name, blocked.outcome)
        else:
            holds.release(db, name)
            edits = config_changes.edits(db, settings)
    for old in (old for old, new in edits.renamed.items() if new == name):
        try:
            news = carry_over(store, db, channel, old, name)
        except Outage as busy:  # the next pass tries again
            log.info('Channel "%s" keeps its name for now: %s', old, busy)
        else:
            raise_alert(db, NoticeCode.CHANNEL_RENAMED, news, old, name)


def catch_up(store: Store, db: Db, settings: ChannelSettings) -> None:
    """For a command that names a channel, which may be the first thing to run after an edit of the config."""
    config_changes.note_config(db, settings)
    edits = config_changes.edits(db, settings)
    for name in filter(edits.involve, settings.channels if edits.renamed or edits.undecided else ()):
        follow_config(store, db, settings, name, skip_backoff=True)
    posts.bring_back(db, settings.channels)


def identify(store: Store, db: Db, name: str, channel: Channel) -> None:
    """Sign in only to pin the channel to its account. Raises `Blocked`."""
    with signed_in(store, db, name, channel):
        pass


def _require_same_account(channel: Channel, old: ChannelRecord, new: ChannelRecord) -> None:
    was = old.destination or old.configured_for
    if was and not old.is_for(channel.destination):
        differs = f'"{old.name}" posted to {shown(channel, was)}, and "{new.name}" names {shown_destination(channel)}'
    elif old.has_own_account and new.has_own_account and old.account_key != new.account_key:
        differs = f'"{old.name}" posted as account {old.account}, and "{new.name}" is account {new.account}'
    else:
        return
    raise Refused(f"{differs}. History stays with its account, so nothing was renamed")


def carry_over(store: Store, db: Db, channel: Channel, old: str, new: str) -> str:
    """All or nothing, and never during a send or a renewal of tokens. Raises `Outage` if one outlasts the wait."""
    with ExitStack() as held:
        for lock in (channel_lock(new), channel_lock(old), tokens_lock(new), tokens_lock(old)):
            if not held.enter_context(advisory_lock(db, lock, LOCK_WAIT)):
                raise Outage(f'channel "{old}" is being sent to, so its history was not carried over; try again')
        wire = held.enter_context(closing(Wire(channel.timeout)))
        left_at = known_channels(db)[old].left_at
        with channel_history.rewriting(db):
            stayed = channel_history.rename(db, old, new)
            if moved := channel.renamed(open_session(store, db, new, channel, wire), old):
                channel_history.record_move(db, new, moved)
            if left_at:
                requests.retry_given_up(db, new, left_at)
        posts.bring_back(db, [new])
    config_changes.alert_removed_channels(db)
    total = db.one(int, "SELECT count(*) FROM publish_log WHERE channel = %s", [new])
    kept = f" What was drafted under both names keeps them ({count(stayed, 'item')})." if stayed else ""
    return f'Channel "{old}" is now "{new}", with its history ({count(total, "post")}).{kept}'
