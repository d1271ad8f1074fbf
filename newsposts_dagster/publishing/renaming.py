"""Carries a channel's posts, drafts, pause and tokens over to its new name."""

import logging
from contextlib import ExitStack, closing, suppress

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster.channels.private_accounts import shown, shown_destination
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.clients.http.wire import Wire
from newsposts_dagster.core.database import Db, Store, advisory_lock, scalar
from newsposts_dagster.core.errors import Outage, Refused
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.core.text import count
from newsposts_dagster.publishing import config_changes, holds, removed_channels
from newsposts_dagster.publishing.config_changes import Known, has_own_account
from newsposts_dagster.publishing.credentials import open_session, tokens_lock
from newsposts_dagster.publishing.locks import LOCK_WAIT, channel_lock
from newsposts_dagster.publishing.sending import sign_in
from newsposts_dagster.store.alerts import raise_alert
from newsposts_dagster.store.channel_history import relabel, rewriting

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
        if old not in (known := config_changes.known_channels(db)):
            raise Refused(
                f'no channel was ever called "{old}"; {suggest(old, known.keys() - settings.channels.keys())}'
            )
        if (other := known[old].renamed_to) not in (None, new):
            raise Refused(f'"{old}" has been renamed to "{other}" already; rename that one')
        if known[old].account_key and channel.names_account and not known[new].account_key:
            with suppress(Blocked):  # it then takes the old name's pin, and is held if its account is another
                _identify(store, db, new, channel)
        _require_same_account(channel, known[old], config_changes.known_channels(db)[new])
        return _carry_over(store, db, channel, old, new)


def follow_config(store: Store, db: Db, settings: ChannelSettings, name: str, *, eager: bool) -> None:
    """If this channel may be another under a new name, find out, and carry that one's history over."""
    channel, edits = settings.channels[name], config_changes.edits(db, settings)
    if name in edits.to_identify and not holds.is_held(db, name, eager=eager):
        try:
            _identify(store, db, name, channel)
        except Blocked as blocked:
            holds.hold(db, name, blocked.outcome)
        else:
            holds.release(db, name)
            edits = config_changes.edits(db, settings)
    for old in (old for old, new in edits.renamed.items() if new == name):
        try:
            news = _carry_over(store, db, channel, old, name)
        except Outage as busy:  # the next pass tries again
            log.info('Channel "%s" keeps its name for now: %s', old, busy)
        else:
            raise_alert(db, f"renamed {old} {name}", news, notice=True)


def catch_up(store: Store, db: Db, settings: ChannelSettings) -> None:
    """For a command that names a channel, which may be the first thing to run after an edit of the config."""
    config_changes.note_config(db, settings)
    edits = config_changes.edits(db, settings)
    for name in filter(edits.involve, settings.channels if edits.renamed or edits.undecided else ()):
        follow_config(store, db, settings, name, eager=True)
    removed_channels.carry_on(db, settings.channels)


def _identify(store: Store, db: Db, name: str, channel: Channel) -> None:
    with closing(Wire(channel.timeout)) as wire:
        sign_in(channel, open_session(store, db, name, channel, wire))


def _require_same_account(channel: Channel, old: Known, new: Known) -> None:
    was = old.destination or old.configured_for
    if was and not old.is_for(channel.destination):
        differs = f'"{old.name}" posted to {shown(channel, was)}, and "{new.name}" names {shown_destination(channel)}'
    elif has_own_account(old) and has_own_account(new) and old.account_key != new.account_key:
        differs = f'"{old.name}" posted as account {old.account}, and "{new.name}" is account {new.account}'
    else:
        return
    raise Refused(f"{differs}. History stays with its account, so nothing was renamed")


def _carry_over(store: Store, db: Db, channel: Channel, old: str, new: str) -> str:
    """All or nothing, and never during a send or a renewal of tokens. Raises `Outage` if one outlasts the wait."""
    with ExitStack() as held:
        for lock in (channel_lock(new), channel_lock(old), tokens_lock(new), tokens_lock(old)):
            if not held.enter_context(advisory_lock(db, lock, LOCK_WAIT)):
                raise Outage(f'channel "{old}" is being sent to, so its history was not carried over; try again')
        wire = held.enter_context(closing(Wire(channel.timeout)))
        left_at = config_changes.known_channels(db)[old].left_at
        with rewriting(db):
            stayed = relabel(db, old, new)
            _move_state(db, old, new)
            channel.renamed(open_session(store, db, new, channel, wire), old)
            if left_at:
                removed_channels.retry_requests(db, new, left_at)
        removed_channels.carry_on(db, [new])
    removed_channels.keep_alerts(db)
    posts = scalar(db, "SELECT count(*) FROM publish_log WHERE channel = %s", [new])
    kept = f" What was drafted under both names keeps them ({count(stayed, 'item')})." if stayed else ""
    return f'Channel "{old}" is now "{new}", with its history ({count(posts, "post")}).{kept}'


def _move_state(db: Db, old: str, new: str) -> None:
    """What the new name has of its own is newer, and stands."""
    holds.copy_pause(db, [old], [new])
    for statement in (
        """UPDATE channels c SET destination = was.destination, account = was.account FROM channels was
           WHERE c.name = %(new)s AND was.name = %(old)s AND c.destination IS NULL""",
        """UPDATE channels SET renamed_to = %(new)s, held = NULL, paused = false, paused_by = NULL, paused_at = NULL,
                               paused_with_all = false
           WHERE name = %(old)s OR renamed_to = %(old)s""",
        "UPDATE channels SET held_until = now() WHERE name = %(new)s AND held IS NOT NULL AND NOT throttled",
        """WITH was AS (DELETE FROM credentials WHERE channel = %(old)s RETURNING *)
           INSERT INTO credentials (channel, destination, sealed, stored_at)
           SELECT %(new)s, destination, sealed, stored_at FROM was ON CONFLICT DO NOTHING""",
        "DELETE FROM plans WHERE channel IN (%(old)s, %(new)s)",
        """UPDATE alerts SET message = replace(message, left(item_hash, 8) || ' ' || %(old)s,
                                                        left(item_hash, 8) || ' ' || %(new)s)
           FROM publish_log p WHERE p.channel = %(new)s AND cause = 'post ' || p.id AND cleared_at IS NULL""",
        """UPDATE reviews v SET news = news + 1 FROM revisions r
           WHERE r.id = v.revision_id AND v.closed_at IS NULL AND r.content ? %(new)s""",
    ):
        db.execute(statement, {"old": old, "new": new})
