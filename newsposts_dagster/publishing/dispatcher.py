"""The one dispatcher: it owns timing and every write to a platform, a channel at a time under that channel's lock."""

import logging
from collections.abc import Collection
from contextlib import closing

from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.channels.timetable import is_paused
from newsposts_dagster.core import copies
from newsposts_dagster.core.database import Db, Store, advisory_lock, is_locked, scalar
from newsposts_dagster.core.wire import Wire
from newsposts_dagster.publishing import holds, ledger, requests
from newsposts_dagster.publishing.changes import Changes
from newsposts_dagster.publishing.credentials import open_session
from newsposts_dagster.publishing.ledger import Post
from newsposts_dagster.publishing.look_first import already_posted
from newsposts_dagster.publishing.reconcile import doubt_orphans, posts_to_look_up, reconcile
from newsposts_dagster.publishing.schedule import due_in_turn, expire_stale, plan
from newsposts_dagster.publishing.sending import Line, send, sign_in
from newsposts_dagster.publishing.side_by_side import side_by_side
from newsposts_dagster.publishing.source_link import ask_again_now

log = logging.getLogger(__name__)

LOCK_WAIT = 5


def _lock(name: str) -> str:
    return f"channel {name}"


def tidy(db: Db, settings: ChannelSettings) -> None:
    """The moves that need no platform: stale posts expire, and those of a removed channel go to a person."""
    expire_stale(db, settings)
    left = "state IN ('scheduled', 'sending', 'uncertain') AND channel <> ALL(%s::text[])"
    for name in {post.channel for post in ledger.select_posts(db, left, [list(settings.channels)])}:
        with advisory_lock(db, _lock(name), wait=0) as held:
            if held:
                doubt_orphans(db, name)
                for post in ledger.select_posts(db, "channel = %s AND state IN ('scheduled', 'uncertain')", [name]):
                    ledger.hand_over(db, post, "needs_person", f'channel "{name}" is no longer in the config')
    requests.give_up_outside(db, list(settings.channels))


def _work(db: Db, settings: ChannelSettings, name: str, *, eager: bool) -> tuple[list[Post], bool]:
    """The posts to look up, and whether there is anything to send or change."""
    held = holds.is_held(db, name, eager=eager)
    sending = bool(plan(db, settings, name, stopped=held or is_paused(db, name)))
    if held:
        return [], False
    channel = settings.channels[name]
    changing = bool(requests.due(db, name, channel, eager=eager))
    return posts_to_look_up(db, name, channel, eager=eager), sending or changing


def channels_with_work(db: Db, settings: ChannelSettings) -> list[str]:
    """The channels that a dispatch would do something for, now."""
    open_states = db.execute(
        """SELECT channel, bool_or(state = 'sending') AS sending FROM (
               SELECT channel, state FROM publish_log
               WHERE state IN ('scheduled', 'sending', 'uncertain', 'needs_person')
               UNION ALL
               SELECT p.channel, p.state FROM post_requests q JOIN publish_log p ON p.id = q.post_id
               WHERE q.state IN ('waiting', 'verifying')) AS unfinished
           GROUP BY channel ORDER BY channel"""
    )
    return [
        row.channel
        for row in open_states.fetchall()
        if row.channel in settings.channels
        and not is_locked(db, _lock(row.channel))
        and (row.sending or any(_work(db, settings, row.channel, eager=False)))
    ]


def dispatch(store: Store, settings: ChannelSettings, names: Collection[str], *, eager: bool = False) -> dict[str, int]:
    """Serve these channels side by side, and count what each published.

    An eager pass looks up every post in doubt and tries held channels, without waiting for their next turn.
    """
    with store.connect() as db:
        if copies.check(store, db):
            return dict.fromkeys(names, 0)
        if eager:
            ask_again_now(db)
    return side_by_side(lambda name: _dispatch_channel(store, settings, name, eager), names)


def _dispatch_channel(store: Store, settings: ChannelSettings, name: str, eager: bool) -> int:
    channel = settings.channels[name]
    with store.connect() as db, advisory_lock(db, _lock(name), LOCK_WAIT) as held:
        if not held:
            log.info('Another worker is sending to "%s"', name)
            return 0
        began = scalar(db, "SELECT now()")
        doubt_orphans(db, name)
        doubted, due = _work(db, settings, name, eager=eager)
        if doubted or due:
            with closing(Wire(channel.timeout)) as wire:
                try:
                    line = Line(
                        store, settings, channel, sign_in(channel, open_session(store, db, name, channel, wire))
                    )
                    changes = Changes(line, began, eager)
                    changes.carry_out()
                    for post in doubted:
                        reconcile(line, post)
                        changes.carry_out()
                    _send_due(line, changes)
                except Blocked as blocked:
                    holds.hold(db, name, blocked.outcome)
                    log.warning('Channel "%s" is held: %s', name, blocked)
                else:
                    holds.release(db, name)
        query = """SELECT count(DISTINCT p.id) FROM publish_log p JOIN publish_attempts a ON a.post_id = p.id
                   WHERE p.channel = %(name)s AND p.changed_at >= %(began)s AND p.state = 'published'
                     AND a.at >= %(began)s AND a.event IN ('posted', 'found')"""
        return int(scalar(db, query, {"name": name, "began": began}))


def _send_due(line: Line, changes: Changes) -> None:
    db, name = line.db, line.session.name
    for post in due_in_turn(db, line.settings, name):
        if is_paused(db, name) or copies.is_held(db):
            return
        if not already_posted(line, post):
            send(line, post)
        changes.carry_out()  # a retraction does not wait behind a long queue
