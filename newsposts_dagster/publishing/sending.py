"""One attempt to send one post."""

import logging
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import psycopg

from newsposts_dagster.channels.base import Channel, Delivery, Session
from newsposts_dagster.channels.drafts import problems_on
from newsposts_dagster.channels.outcomes import Blocked, NotReady, NotWritten, Outcome, Posted, Unknown
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.clients.http.wire import NotSent
from newsposts_dagster.content.media_links import sign_link
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, Store
from newsposts_dagster.core.text import explain
from newsposts_dagster.publishing.link_checks import hold_for_article
from newsposts_dagster.publishing.replacements import hold_for_replaced
from newsposts_dagster.publishing.resend_rules import after_refusal
from newsposts_dagster.publishing.same_text import stop_if_repeat, stop_repeats_of
from newsposts_dagster.publishing.schedule import plan
from newsposts_dagster.publishing.sign_in import may_not_read, or_blocked, read_only
from newsposts_dagster.store import posts, requests
from newsposts_dagster.store.pauses import is_paused
from newsposts_dagster.store.post_reasons import PostCode
from newsposts_dagster.store.posts import Post
from newsposts_dagster.store.timetable import queue_behind

log = logging.getLogger(__name__)

RECONNECTS = 10
TURN = timedelta(seconds=20)  # of a long upload, before the channel's other work may go first
LONGEST_TURN = timedelta(minutes=30)  # within the time limit of a Dagster run


@dataclass(frozen=True)
class ChannelWorker:
    """A channel whose lock is held and whose account has been checked."""

    store: Store
    settings: ChannelSettings
    channel: Channel
    session: Session

    @property
    def db(self) -> Db:
        return self.session.db


def send(worker: ChannelWorker, post: Post, repeat_until: datetime | None = None) -> None:
    """Raises `Blocked` when the whole channel must stop. `repeat_until` bounds the repeat of a post in doubt."""
    db, channel = worker.db, worker.channel
    draft = posts.approved_draft(db, post)
    delivery = posts.delivery(db, post, draft)
    if problems := problems_on(draft, channel):
        posts.ask_person(db, post, PostCode.NO_LONGER_FITS.reason("; ".join(problems)))
        return
    if not post.part and _must_wait(worker, post, draft.link):
        return
    if (prepared := _prepare(worker, post, delivery)) is None:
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
        outcome = _request(worker, delivery, min(filter(None, (sending.attempt_deadline, repeat_until))))
    _record_outcome(worker, sending, outcome, repeating=post.state == "uncertain")
    if isinstance(outcome, NotWritten) and outcome.then in ("hold", "wait"):
        raise Blocked(outcome)
    if not post.part:
        stop_repeats_of(db, worker.settings, sending)


def _must_wait(worker: ChannelWorker, post: Post, link: str) -> bool:
    """Or must not go at all. These concern a thread as a whole, so they are asked of its first post."""
    db, settings = worker.db, worker.settings
    return (
        stop_if_repeat(db, settings, post)
        or hold_for_article(db, settings, post, link)
        or hold_for_replaced(db, post, lambda old: read_only(partial(is_live, worker, old)) not in (False, None))
    )


def is_live(worker: ChannelWorker, post: Post) -> bool | None:
    """None where the platform, or this token, cannot read posts back. Raises `Blocked` if the read fails."""
    if worker.channel.cannot_read:
        return None
    delivery = posts.delivery(worker.db, post)
    seen = read_only(lambda: worker.channel.read(worker.session, delivery, str(post.platform_post_id)))
    return None if may_not_read(seen) else or_blocked(seen) is not None


def _prepare(worker: ChannelWorker, post: Post, delivery: Delivery) -> tuple[Post, dict[str, Any] | NotWritten] | None:
    """Upload what the post needs. Returns it with its handle or the refusal, or None if it must wait."""
    session, began = worker.session, now()
    if public_url := worker.settings.public_url:
        session = replace(session, sign_media=partial(sign_link, worker.store, worker.db, public_url, post.id))

    def step() -> dict[str, Any] | NotReady:
        try:
            return worker.channel.prepare(session, replace(delivery, handle=post.handle))
        except NotReady as not_ready:
            return not_ready

    while isinstance(result := read_only(step), NotReady):
        if (kept := posts.keep_upload(worker.db, post, result.handle, explain(result))) is None:
            return None
        post = kept
        if result.refusal:
            return post, result.refusal
        spent = now() - began
        if result.at > now() or spent > LONGEST_TURN or (spent > TURN and _has_other_work(worker, post)):
            _continue_later(worker, post, max(result.at, now()))
            return None
    waited = delivery.handle != post.handle
    return None if waited and is_paused(worker.db, post.channel) else (post, result)


def _has_other_work(worker: ChannelWorker, post: Post) -> bool:
    """Or whether this post is no longer due."""
    db, name = worker.db, post.channel
    return (
        is_paused(db, name)
        or bool(requests.due(db, name, worker.channel, skip_backoff=False))
        or plan(db, worker.settings, name) != ([] if post.part else [post.id])
    )


def _continue_later(worker: ChannelWorker, post: Post, at: datetime) -> None:
    """Other posts may go first, unless that would cost this one its slot or its day."""
    db, channel = worker.db, worker.channel
    with db.transaction():
        has_place = post.state == "scheduled" and not post.part and (channel.slots or channel.max_per_day)
        if posts.postpone(db, post, at) and has_place:
            queue_behind(db, post.channel, post.id, at)


def _request(worker: ChannelWorker, delivery: Delivery, deadline: datetime) -> Outcome:
    wire = worker.session.wire
    wire.deadline, answered = deadline, wire.answered
    try:
        return worker.channel.send(worker.session, delivery)
    except Exception as error:  # once any request of this attempt has left, nothing is proof
        unsent = isinstance(error, NotSent) and wire.answered == answered
        return NotWritten(str(error), "retry") if unsent else Unknown(explain(error))
    finally:
        wire.deadline = None


def _record_outcome(worker: ChannelWorker, post: Post, outcome: Outcome, *, repeating: bool) -> None:
    """The outcome is worth keeping even if the connection, and so the lock, was lost meanwhile."""
    try:
        _record(worker.db, post, outcome, repeating)
    except psycopg.OperationalError:
        worker.store.retry_write(lambda db: _record(db, post, outcome, repeating), RECONNECTS)
        raise


def _record(db: Db, post: Post, outcome: Outcome, repeating: bool) -> None:
    if isinstance(outcome, Posted) and posts.owned_by_others(db, post, [outcome.id]):
        outcome = Unknown(f"the platform answered with {outcome.id}, which is the post of another story")
    match outcome:
        case Posted():
            posts.mark_posted(db, post, outcome)
            log.info("Published %s: %s", post.name, outcome.url or outcome.id)
        case Unknown():
            posts.mark_unknown(db, post, outcome.reason)
            log.warning("Outcome of %s is unknown: %s", post.name, explain(outcome.reason))
        case NotWritten():
            posts.mark_not_written(
                db, post, outcome.reason, after_refusal(post, outcome, repeating=repeating, at=now())
            )
            log.warning("Did not send %s: %s", post.name, explain(outcome.reason))
