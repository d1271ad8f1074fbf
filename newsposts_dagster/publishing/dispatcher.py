"""The dispatcher decides when posts go out, and makes every write to a platform.

Holding the locks of a channel and its account, it makes corrections and retractions (`post_changes.py`), searches for
posts in doubt (`reconcile.py`), and sends those that are due (`sending.py`). `resend_rules.py` says when one is resent.
"""

import logging
import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime

from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db, Store, advisory_lock, is_locked
from newsposts_dagster.publishing import config_changes
from newsposts_dagster.publishing.concurrency import LOCK_WAIT, account_lock, channel_lock, in_parallel
from newsposts_dagster.publishing.post_changes import make_changes
from newsposts_dagster.publishing.reconcile import posts_to_look_up, reconcile
from newsposts_dagster.publishing.renaming import follow_config
from newsposts_dagster.publishing.schedule import due_in_turn, expire_stale, plan
from newsposts_dagster.publishing.search_before_send import already_posted
from newsposts_dagster.publishing.sending import ChannelWorker, send
from newsposts_dagster.publishing.sign_in import awaits_pin, signed_in
from newsposts_dagster.publishing.threads import due_replies, replies_in_turn
from newsposts_dagster.store import copies, holds, posts, requests
from newsposts_dagster.store.accounts import served_by, stand_ins
from newsposts_dagster.store.pauses import is_paused
from newsposts_dagster.store.posts import Post

log = logging.getLogger(__name__)


def tidy(db: Db, settings: ChannelSettings) -> None:
    """The work that needs no platform: expire stale posts, and follow channels that leave the config or return."""
    config_changes.note_config(db, settings)
    posts.bring_back(db, settings.channels)
    expire_stale(db, settings)
    edits = config_changes.edits(db, settings)
    awaited = [*edits.renamed, *edits.undecided]
    for name in set(config_changes.removed_with_waiting_posts(db, settings)).difference(awaited):
        with advisory_lock(db, channel_lock(name), wait=0) as held:
            if held:
                posts.set_aside(db, name)
    config_changes.alert_removed_channels(db)
    requests.give_up_outside(db, [*settings.channels, *awaited, *stand_ins(db, settings.channels)])


def _work(db: Db, settings: ChannelSettings, name: str, *, skip_backoff: bool) -> tuple[list[Post], bool]:
    """The posts to look up, and whether there is any other reason to sign in."""
    held = holds.is_held(db, name, skip_backoff=skip_backoff)
    stopped = held or is_paused(db, name)
    sending = bool(plan(db, settings, name, stopped=stopped) or (not stopped and due_replies(db, settings, name)))
    if held:
        return [], False
    channel, served = settings.channels[name], served_by(db, settings.channels, name)
    changing = any(requests.due(db, each, channel, skip_backoff=skip_backoff) for each in served)
    doubted = posts_to_look_up(db, name, channel, skip_backoff=skip_backoff)
    return doubted, sending or changing or awaits_pin(db, name, channel)


def channels_with_work(db: Db, settings: ChannelSettings) -> list[str]:
    """The channels that a dispatch would do something for, now."""
    open_states = db.all(
        tuple[str, bool],
        """SELECT channel, bool_or(state = 'sending') AS sending FROM (
               SELECT channel, state FROM post_parts
               WHERE state IN ('scheduled', 'sending', 'uncertain', 'needs_person')
               UNION ALL
               SELECT p.channel, p.state FROM post_requests q JOIN post_parts p ON p.id = q.post_id
               WHERE q.state IN ('waiting', 'verifying')) AS unfinished
           GROUP BY channel""",
    )
    sending, edits = dict(open_states), config_changes.edits(db, settings)
    unfinished = {*sending, *(here for gone, here in stand_ins(db, settings.channels).items() if gone in sending)}

    def has_work(name: str) -> bool:
        if edits.involve(name) and not holds.is_held(db, name, skip_backoff=False):
            return True
        if name not in unfinished or is_locked(db, channel_lock(name)) or is_locked(db, account_lock(db, name)):
            return False
        return sending.get(name) or any(_work(db, settings, name, skip_backoff=False))

    return sorted(filter(has_work, settings.channels))


def dispatch(
    store: Store, settings: ChannelSettings, names: Collection[str], *, skip_backoff: bool = False
) -> dict[str, int]:
    """Serve these channels in parallel, and count what each published.

    With `skip_backoff`, it looks up every post in doubt and tries held channels now.
    """
    with store.connect() as db:
        if copies.check(store, db):
            return dict.fromkeys(names, 0)
        if skip_backoff:
            posts.recheck_links_now(db)
        config_changes.note_config(db, settings)
        newcomers = set(filter(config_changes.edits(db, settings).involve, names))
    shared = _Dispatch(store, settings, skip_backoff, newcomers, threading.Barrier(len(newcomers) or 1))
    return in_parallel(shared.serve, names)


@dataclass(frozen=True)
class _Dispatch:
    """What the threads of one dispatch share."""

    store: Store
    settings: ChannelSettings
    skip_backoff: bool
    newcomers: set[str]  # channels that may be others under a new name
    identified: threading.Barrier  # they may be on one account, so each waits until all have been asked
    account_locks: dict[str, threading.Lock] = field(default_factory=dict)

    def serve(self, name: str) -> int:
        if name in self.newcomers:
            try:
                with self.store.connect() as db:
                    follow_config(self.store, db, self.settings, name, skip_backoff=self.skip_backoff)
            finally:
                self.identified.wait()
        with self.store.connect() as db, advisory_lock(db, channel_lock(name), LOCK_WAIT) as held:
            if not held:
                log.info('Another worker is sending to "%s"', name)
                return 0
            began = db.one(datetime, "SELECT now()")
            posts.doubt_orphans(db, name)
            doubted, due = _work(db, self.settings, name, skip_backoff=self.skip_backoff)
            if doubted or due:
                self._sign_in_and_work(db, name, doubted, began)
            query = """SELECT count(DISTINCT p.id) FROM publish_log p JOIN publish_attempts a ON a.post_id = p.id
                       WHERE p.channel = %(name)s AND p.changed_at >= %(began)s AND p.state = 'published'
                         AND a.at >= %(began)s AND a.event IN ('posted', 'found')"""
            return db.one(int, query, {"name": name, "began": began})

    def _sign_in_and_work(self, db: Db, name: str, doubted: list[Post], began: datetime) -> None:
        channel = self.settings.channels[name]
        # The account stays locked until any hold is stored, or its other channels would send through a rate limit.
        with ExitStack() as stack:
            try:
                session = stack.enter_context(signed_in(self.store, db, name, channel))
                if stack.enter_context(self._account(db, name)):
                    worker = ChannelWorker(self.store, self.settings, channel, session)
                    _serve_channel(worker, doubted, began, self.skip_backoff)
            except Blocked as blocked:
                holds.hold(db, name, blocked.outcome)
                log.warning('Channel "%s" is held: %s', name, blocked)
            else:
                holds.release(db, name)

    @contextmanager
    def _account(self, db: Db, name: str) -> Iterator[bool]:
        """Whether the account may be used. Threads wait for each other without limit, and for other workers briefly."""
        lock = account_lock(db, name)
        with self.account_locks.setdefault(lock, threading.Lock()), advisory_lock(db, lock, LOCK_WAIT) as held:
            yield held and not holds.is_held(db, name, skip_backoff=True)


def _in_turn(db: Db, settings: ChannelSettings, name: str) -> Iterator[Post]:
    """A thread is finished before the next post begins."""
    tried = set[int]()
    yield from replies_in_turn(db, settings, name, tried)
    for post in due_in_turn(db, settings, name):
        yield post
        yield from replies_in_turn(db, settings, name, tried)


def _serve_channel(worker: ChannelWorker, doubted: list[Post], began: datetime, skip_backoff: bool) -> None:
    db, name = worker.db, worker.session.name
    served, tried = served_by(db, worker.settings.channels, name), set[int]()

    def change_live_posts() -> None:
        for each in served:
            as_each = replace(worker, session=replace(worker.session, name=each))
            make_changes(as_each, tried, began, skip_backoff=skip_backoff)

    change_live_posts()
    for post in doubted:
        reconcile(worker, post)
        change_live_posts()
    for post in _in_turn(db, worker.settings, name):
        if is_paused(db, name) or copies.is_held(db):
            return
        if not already_posted(worker, post):
            send(worker, post)
        change_live_posts()  # a retraction does not wait behind a long queue
