"""The one dispatcher: it owns timing and every write to a platform, under the locks of the channel and its account."""

import logging
import threading
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime

from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.clients.http.wire import Wire
from newsposts_dagster.core.database import Db, Store, advisory_lock, is_locked, scalar
from newsposts_dagster.publishing import config_changes, holds, pins, removed_channels
from newsposts_dagster.publishing.changes import Changes
from newsposts_dagster.publishing.credentials import open_session
from newsposts_dagster.publishing.locks import LOCK_WAIT, account_lock, channel_lock
from newsposts_dagster.publishing.look_first import already_posted
from newsposts_dagster.publishing.reconcile import doubt_orphans, posts_to_look_up, reconcile
from newsposts_dagster.publishing.renaming import follow_config
from newsposts_dagster.publishing.schedule import due_in_turn, expire_stale, plan
from newsposts_dagster.publishing.sending import Line, send, sign_in
from newsposts_dagster.publishing.source_link import ask_again_now
from newsposts_dagster.publishing.threads import side_by_side
from newsposts_dagster.store import copies, requests
from newsposts_dagster.store.accounts import served_by, stand_ins
from newsposts_dagster.store.posts import Post
from newsposts_dagster.store.timetable import is_paused

log = logging.getLogger(__name__)


def tidy(db: Db, settings: ChannelSettings) -> None:
    """The moves that need no platform: stale posts expire, and those of a channel leave and return with it."""
    config_changes.note_config(db, settings)
    removed_channels.carry_on(db, settings.channels)
    expire_stale(db, settings)
    edits = config_changes.edits(db, settings)
    awaited = [*edits.renamed, *edits.undecided]
    for name in set(removed_channels.with_waiting_posts(db, settings)).difference(awaited):
        with advisory_lock(db, channel_lock(name), wait=0) as held:
            if held:
                doubt_orphans(db, name)
                removed_channels.set_aside(db, name)
    removed_channels.keep_alerts(db)
    requests.give_up_outside(db, [*settings.channels, *awaited, *stand_ins(db, settings.channels)])


def _work(db: Db, settings: ChannelSettings, name: str, *, eager: bool) -> tuple[list[Post], bool]:
    """The posts to look up, and whether there is any other reason to sign in."""
    held = holds.is_held(db, name, eager=eager)
    sending = bool(plan(db, settings, name, stopped=held or is_paused(db, name)))
    if held:
        return [], False
    channel = settings.channels[name]
    changing = any(requests.due(db, each, channel, eager=eager) for each in served_by(db, settings.channels, name))
    return posts_to_look_up(db, name, channel, eager=eager), sending or changing or pins.awaits_pin(db, name, channel)


def channels_with_work(db: Db, settings: ChannelSettings) -> list[str]:
    """The channels that a dispatch would do something for, now."""
    open_states = db.execute(
        """SELECT channel, bool_or(state = 'sending') AS sending FROM (
               SELECT channel, state FROM publish_log
               WHERE state IN ('scheduled', 'sending', 'uncertain', 'needs_person')
               UNION ALL
               SELECT p.channel, p.state FROM post_requests q JOIN publish_log p ON p.id = q.post_id
               WHERE q.state IN ('waiting', 'verifying')) AS unfinished
           GROUP BY channel"""
    )
    sending, edits = dict(open_states.fetchall()), config_changes.edits(db, settings)
    unfinished = {*sending, *(here for gone, here in stand_ins(db, settings.channels).items() if gone in sending)}

    def has_work(name: str) -> bool:
        if edits.involve(name) and not holds.is_held(db, name, eager=False):
            return True
        if name not in unfinished or is_locked(db, channel_lock(name)) or is_locked(db, account_lock(db, name)):
            return False
        return sending.get(name) or any(_work(db, settings, name, eager=False))

    return sorted(filter(has_work, settings.channels))


def dispatch(store: Store, settings: ChannelSettings, names: Collection[str], *, eager: bool = False) -> dict[str, int]:
    """Serve these channels side by side, and count what each published.

    An eager pass looks up every post in doubt and tries held channels, without waiting for their next turn.
    """
    with store.connect() as db:
        if copies.check(store, db):
            return dict.fromkeys(names, 0)
        if eager:
            ask_again_now(db)
        config_changes.note_config(db, settings)
        newcomers = set(filter(config_changes.edits(db, settings).involve, names))
    return side_by_side(_Pass(store, settings, eager, newcomers, threading.Barrier(len(newcomers) or 1)).serve, names)


@dataclass(frozen=True)
class _Pass:
    """What the threads of one dispatch share."""

    store: Store
    settings: ChannelSettings
    eager: bool
    newcomers: set[str]
    identified: threading.Barrier  # they may be on one account, so each waits until all have been asked
    turns: dict[str, threading.Lock] = field(default_factory=dict)  # by account

    def serve(self, name: str) -> int:
        if name in self.newcomers:
            try:
                with self.store.connect() as db:
                    follow_config(self.store, db, self.settings, name, eager=self.eager)
            finally:
                self.identified.wait()
        with self.store.connect() as db, advisory_lock(db, channel_lock(name), LOCK_WAIT) as held:
            if not held:
                log.info('Another worker is sending to "%s"', name)
                return 0
            began = scalar(db, "SELECT now()")
            doubt_orphans(db, name)
            doubted, due = _work(db, self.settings, name, eager=self.eager)
            if doubted or due:
                self._visit(db, name, doubted, began)
            query = """SELECT count(DISTINCT p.id) FROM publish_log p JOIN publish_attempts a ON a.post_id = p.id
                       WHERE p.channel = %(name)s AND p.changed_at >= %(began)s AND p.state = 'published'
                         AND a.at >= %(began)s AND a.event IN ('posted', 'found')"""
            return int(scalar(db, query, {"name": name, "began": began}))

    def _visit(self, db: Db, name: str, doubted: list[Post], began: datetime) -> None:
        channel = self.settings.channels[name]
        with closing(Wire(channel.timeout)) as wire:
            try:
                session = sign_in(channel, open_session(self.store, db, name, channel, wire))
                with self._account(db, name) as held:
                    if held:
                        _carry_out(Line(self.store, self.settings, channel, session), doubted, began, self.eager)
            except Blocked as blocked:
                holds.hold(db, name, blocked.outcome)
                log.warning('Channel "%s" is held: %s', name, blocked)
            else:
                holds.release(db, name)

    @contextmanager
    def _account(self, db: Db, name: str) -> Iterator[bool]:
        """Channels of this pass take their turn however long it takes. Another worker is waited for only briefly."""
        lock = account_lock(db, name)
        with self.turns.setdefault(lock, threading.Lock()), advisory_lock(db, lock, LOCK_WAIT) as held:
            yield held and not holds.is_held(db, name, eager=True)


def _carry_out(line: Line, doubted: list[Post], began: datetime, eager: bool) -> None:
    db, name = line.db, line.session.name
    served = [
        Changes(replace(line, session=replace(line.session, name=each)), began, eager)
        for each in served_by(db, line.settings.channels, name)
    ]

    def make_changes() -> None:
        for changes in served:
            changes.carry_out()

    make_changes()
    for post in doubted:
        reconcile(line, post)
        make_changes()
    for post in due_in_turn(db, line.settings, name):
        if is_paused(db, name) or copies.is_held(db):
            return
        if not already_posted(line, post):
            send(line, post)
        make_changes()  # a retraction does not wait behind a long queue
