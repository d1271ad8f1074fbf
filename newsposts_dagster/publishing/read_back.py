"""Reads published posts back. It takes no channel's lock, so sending never waits for it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from newsposts_dagster.channels.base import Channel, Session
from newsposts_dagster.channels.outcomes import Blocked, LivePost, NotWritten
from newsposts_dagster.clients.http.wire import Wire
from newsposts_dagster.core.database import Store
from newsposts_dagster.core.text import explain
from newsposts_dagster.publishing import holds
from newsposts_dagster.publishing.credentials import open_session
from newsposts_dagster.publishing.sending import harmless, sign_in
from newsposts_dagster.store import copies
from newsposts_dagster.store import posts as ledger
from newsposts_dagster.store.posts import Post

SECONDS_PER_RUN = 60
FAILURES_IN_A_ROW = 3


@dataclass
class ReadBack:
    """What one run did on one channel."""

    read: int = 0
    findings: list[str] = field(default_factory=list)
    problem: str | None = None


@contextmanager
def visiting(store: Store, name: str, channel: Channel) -> Iterator[Session]:
    """Raises `Blocked` if the account cannot be used now."""
    with store.connect() as db, closing(Wire(channel.timeout)) as wire:
        if copies.is_held(db):
            raise Blocked(NotWritten("the database is held as a possible copy", "wait"))
        if holds.is_held(db, name, eager=True):
            raise Blocked(NotWritten("the platform has asked for a wait", "wait"))
        yield sign_in(channel, open_session(store, db, name, channel, wire))


def read_back(
    session: Session, channel: Channel, posts: Sequence[Post], purpose: Literal["metrics", "audit"], reading: ReadBack
) -> Iterator[tuple[Post, LivePost | None]]:
    """Each post that could be read in the time allowed. The rest wait for the next run."""
    db, stop_at, failures = session.db, time.monotonic() + SECONDS_PER_RUN, 0
    for post in posts:
        if time.monotonic() > stop_at or failures >= FAILURES_IN_A_ROW:
            return
        live = harmless(partial(channel.read, session, ledger.delivery(db, post), str(post.platform_post_id)))
        if isinstance(live, NotWritten):
            result = reading.problem = explain(f"cannot read {post.name}: {live.reason}")
            failures = FAILURES_IN_A_ROW if live.then in ("hold", "wait") else failures + 1
        else:
            result, failures = "gone" if live is None else "as approved" if live.as_approved else "changed", 0
            reading.read += 1
            yield post, live
        db.execute(
            """INSERT INTO post_reads AS r (post_id, purpose, read_at, result)
               VALUES (%s, %s, CASE WHEN %s THEN now() END, %s) ON CONFLICT (post_id, purpose) DO UPDATE
               SET tried_at = now(), read_at = coalesce(excluded.read_at, r.read_at), result = excluded.result""",
            [post.id, purpose, not failures, result],
        )
