"""One attempt to send one post."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar

import psycopg

from newsposts_dagster.channels.base import Channel, Delivery, Session
from newsposts_dagster.channels.outcomes import Blocked, NotReady, NotWritten, Outcome, Posted, Unknown
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.clients.http.wire import NotSent
from newsposts_dagster.content.media_links import sign_link
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, Store
from newsposts_dagster.core.text import explain
from newsposts_dagster.publishing import pins
from newsposts_dagster.publishing.article_link import hold_for_article
from newsposts_dagster.publishing.shared_accounts import stop_if_repeat, stop_repeats_of
from newsposts_dagster.publishing.uploads import come_back, keep_progress, must_make_way
from newsposts_dagster.publishing.verdicts import after_refusal
from newsposts_dagster.store import posts
from newsposts_dagster.store.posts import Post
from newsposts_dagster.store.timetable import is_paused

log = logging.getLogger(__name__)

RECONNECTS = 10
TURN = timedelta(seconds=20)  # of a long upload, before it makes way for the channel's other work
LONGEST_TURN = timedelta(minutes=30)  # within the time limit of a Dagster run

T = TypeVar("T")


@dataclass(frozen=True)
class Line:
    """A channel whose lock is held and whose account has been checked."""

    store: Store
    settings: ChannelSettings
    channel: Channel
    session: Session

    @property
    def db(self) -> Db:
        return self.session.db


def harmless(call: Callable[[], T]) -> T | NotWritten:
    """The result of a wire call that creates nothing public, or why there is none."""
    try:
        return call()
    except Blocked as blocked:
        return blocked.outcome
    except psycopg.Error:
        raise
    except Exception as error:  # a lost reply, or one in a shape that the platform's file did not expect
        return NotWritten(explain(error), "retry")


def sign_in(channel: Channel, session: Session) -> Session:
    """Raises `Blocked` unless the credentials work, and belong to the account that the channel is pinned to."""
    pins.require_pin(session.db, session.name, channel)  # before a credential goes to a server that is new
    account = harmless(lambda: channel.identify(session))
    if isinstance(account, NotWritten):
        raise Blocked(account)
    pins.pin(session.db, session.name, channel, account)
    return replace(session, account=account)


def send(line: Line, post: Post, repeat_until: datetime | None = None) -> None:
    """Raises `Blocked` when the whole channel must stop. `repeat_until` bounds the repeat of a post in doubt."""
    db, channel = line.db, line.channel
    delivery = posts.delivery(db, post)
    if problems := delivery.draft.problems_on(channel):
        posts.hand_over(db, post, "needs_person", f"it no longer fits the channel: {'; '.join(problems)}")
        return
    if stop_if_repeat(db, line.settings, post) or hold_for_article(db, line.settings, post, delivery.draft.link):
        return
    if (prepared := _prepare(line, post, delivery)) is None:
        return
    post, handle = prepared
    if isinstance(handle, NotWritten) and handle.then in ("hold", "wait"):
        raise Blocked(handle)
    sending = posts.begin_attempt(db, post, post.handle if isinstance(handle, NotWritten) else handle, channel.timeout)
    if sending is None:
        return
    if isinstance(handle, NotWritten):
        outcome: Outcome = handle
    else:
        delivery = replace(delivery, handle=handle, first_sent_at=sending.first_sent_at)
        outcome = _request(line, delivery, min(filter(None, (sending.attempt_deadline, repeat_until))))
    _record_surely(line, sending, outcome, repeating=post.state == "uncertain")
    if isinstance(outcome, NotWritten) and outcome.then in ("hold", "wait"):
        raise Blocked(outcome)
    stop_repeats_of(db, line.settings, sending)


def _prepare(line: Line, post: Post, delivery: Delivery) -> tuple[Post, dict[str, Any] | NotWritten] | None:
    """The post as it now stands, and its handle or the refusal. None while the platform is not ready for it."""
    session, began = line.session, now()
    if public_url := line.settings.public_url:
        session = replace(session, sign_media=partial(sign_link, line.store, line.db, public_url, post.id))

    def step() -> dict[str, Any] | NotReady:
        try:
            return line.channel.prepare(session, replace(delivery, handle=post.handle))
        except NotReady as not_ready:
            return not_ready

    while isinstance(result := harmless(step), NotReady):
        if (kept := keep_progress(line.db, post, result)) is None:
            return None
        post = kept
        if result.refusal:
            return post, result.refusal
        spent = now() - began
        if result.at > now() or spent > LONGEST_TURN or (spent > TURN and must_make_way(line.db, line.settings, post)):
            come_back(line.db, line.channel, post, max(result.at, now()))
            return None
    waited = delivery.handle != post.handle
    return None if waited and is_paused(line.db, post.channel) else (post, result)


def _request(line: Line, delivery: Delivery, deadline: datetime) -> Outcome:
    wire = line.session.wire
    wire.deadline, answered = deadline, wire.answered
    try:
        return line.channel.send(line.session, delivery)
    except Exception as error:  # once any request of this attempt has left, nothing is proof
        unsent = isinstance(error, NotSent) and wire.answered == answered
        return NotWritten(str(error), "retry") if unsent else Unknown(explain(error))
    finally:
        wire.deadline = None


def _record_surely(line: Line, post: Post, outcome: Outcome, *, repeating: bool) -> None:
    """The outcome is worth keeping even if the connection, and so the lock, was lost meanwhile."""
    try:
        _record(line.db, post, outcome, repeating)
    except psycopg.OperationalError:
        line.store.when_back(lambda db: _record(db, post, outcome, repeating), RECONNECTS)
        raise


def _record(db: Db, post: Post, outcome: Outcome, repeating: bool) -> None:
    if isinstance(outcome, Posted) and posts.owned_by_others(db, post, [outcome.id]):
        outcome = Unknown(f"the platform answered with {outcome.id}, which is the post of another story")
    with db.transaction():
        match outcome:
            case Posted():
                posts.note(db, post, "posted", outcome.url, outcome.id)
                posts.adopt(db, post.id, outcome, sent_at=now())
                log.info("Published %s: %s", post.name, outcome.url or outcome.id)
            case Unknown():
                posts.note(db, post, "unknown", outcome.reason)
                posts.move(db, post, state="uncertain", error=explain(f"outcome unknown: {outcome.reason}"))
                log.warning("Outcome of %s is unknown: %s", post.name, explain(outcome.reason))
            case NotWritten():
                posts.note(db, post, "not_written", outcome.reason)
                then = after_refusal(post, outcome, repeating=repeating, at=now())
                if then.state == "failed":
                    posts.hand_over(db, post, "failed", outcome.reason, failures=then.failures)
                else:
                    error = explain(outcome.reason)
                    posts.move(db, post, state=then.state, failures=then.failures, retry_at=then.retry_at, error=error)
                log.warning("Did not send %s: %s", post.name, explain(outcome.reason))
