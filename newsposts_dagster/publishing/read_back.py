"""Reads published posts back. It takes no channel's lock, so sending never waits for it."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from newsposts_dagster.channels.base import Channel, Session
from newsposts_dagster.channels.outcomes import Blocked, LivePost, NotWritten
from newsposts_dagster.core.database import Store
from newsposts_dagster.core.text import explain
from newsposts_dagster.publishing.sign_in import read_only, signed_in
from newsposts_dagster.store import copies, holds, posts
from newsposts_dagster.store.post_reads import Purpose, record_read
from newsposts_dagster.store.posts import Post

SECONDS_PER_RUN = 60
FAILURES_IN_A_ROW = 3


@dataclass
class ReadBack:
    """What one run did on one channel."""

    read: int = 0
    findings: list[str] = field(default_factory=list)
    problem: str | None = None


def read_channel(store: Store, name: str, channel: Channel, read: Callable[[Session, ReadBack], None]) -> ReadBack:
    """Sign in and call `read`, unless the account cannot be used now."""
    reading = ReadBack()
    with store.connect() as db:
        if copies.is_held(db):
            return ReadBack(problem="the database is held as a possible copy")
        if holds.is_held(db, name, skip_backoff=True):
            return ReadBack(problem="the platform has asked for a wait")
        try:
            with signed_in(store, db, name, channel) as session:
                read(session, reading)
        except Blocked as blocked:
            reading.problem = explain(blocked)
    return reading


def read_back(
    session: Session, channel: Channel, due: Sequence[Post], purpose: Purpose, reading: ReadBack
) -> Iterator[tuple[Post, LivePost | None]]:
    """Each post that could be read in the time allowed. The rest wait for the next run."""
    db, stop_at, failures = session.db, time.monotonic() + SECONDS_PER_RUN, 0
    for post in due:
        if time.monotonic() > stop_at or failures >= FAILURES_IN_A_ROW:
            return
        live = read_only(partial(channel.read, session, posts.delivery(db, post), str(post.platform_post_id)))
        if isinstance(live, NotWritten):
            result = reading.problem = explain(f"cannot read {post.name}: {live.reason}")
            failures = FAILURES_IN_A_ROW if live.then in ("hold", "wait") else failures + 1
        else:
            result, failures = "gone" if live is None else "as approved" if live.as_approved else "changed", 0
            reading.read += 1
            yield post, live
        record_read(db, post, purpose, result, succeeded=not failures)
