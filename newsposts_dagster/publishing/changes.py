"""Carries out corrections, retractions and repairs on a platform. None of its calls can create a post."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

from newsposts_dagster.channels.base import Delivery
from newsposts_dagster.channels.outcomes import Blocked, LivePost, NotWritten, Posted
from newsposts_dagster.core.clock import backoff, now
from newsposts_dagster.core.database import scalar
from newsposts_dagster.core.text import explain
from newsposts_dagster.publishing.reconcile import KEEP_LOOKING, search
from newsposts_dagster.publishing.sending import Line, harmless
from newsposts_dagster.store import posts, requests
from newsposts_dagster.store.posts import Post
from newsposts_dagster.store.requests import Request
from newsposts_dagster.store.revisions import load_revision

log = logging.getLogger(__name__)

MOST_TRIES = 8

T = TypeVar("T")


@dataclass
class Changes:
    """One dispatch's share of a channel's requests: each gets one try."""

    line: Line
    began: datetime
    eager: bool
    tried: set[int] = field(default_factory=set)

    def carry_out(self) -> None:
        """Raises `Blocked` when the platform's rate limit stops the whole channel."""
        while request := self._next():
            self.tried.add(request.id)
            _try(self.line, request)

    def _next(self) -> Request | None:
        line = self.line
        for request in requests.due(line.db, line.session.name, line.channel, eager=self.eager):
            just_failed = request.kind == "complete" and request.requested_at >= self.began
            if request.id not in self.tried and not just_failed:
                return request
        return None


def _try(line: Line, request: Request) -> None:
    db, tries = line.db, request.tries + 1
    if not requests.update(db, request, tries=tries, retry_at=now() + backoff(tries)):
        return
    [post] = posts.select_posts(db, "id = %s", [request.post_id])
    try:
        {"correct": _correct, "retract": _retract, "complete": _complete}[request.kind](line, request, post)
    except Blocked as blocked:
        why = blocked.outcome
        posts.note(db, post, "not_changed", f"{request.kind}: {why.reason}")
        log.warning("Could not %s %s: %s", request.kind, post.name, explain(why.reason))
        if why.then == "wait":
            requests.update(db, request, tries=request.tries, retry_at=None)
            raise
        # The account has just signed in, so a refused credential is a missing scope, which need not stop new posts.
        if why.then == "fail" or tries >= MOST_TRIES:
            requests.give_up(db, request, why.reason)
        else:
            requests.update(db, request, error=explain(why.reason))


def _must(result: T | NotWritten) -> T:
    if isinstance(result, NotWritten):
        raise Blocked(result)
    return result


def _require(cannot: str | None) -> None:
    if cannot:
        raise Blocked(NotWritten(cannot, "fail"))


def _write(line: Line, request: Request, call: Callable[[], None]) -> None:
    """Under a hard deadline, stored first, so that a later correction can wait until this one cannot overtake it."""
    wire, deadline = line.session.wire, now() + line.channel.timeout
    if not requests.update(line.db, request, lands_by=deadline + line.channel.settle):
        raise Blocked(NotWritten("it was withdrawn", "retry"))
    wire.deadline = deadline
    try:
        refusal = harmless(call)
    finally:
        wire.deadline = None
    if refusal is None or refusal.then != "retry":  # the platform answered
        requests.update(line.db, request, lands_by=request.lands_by)
    _must(refusal)


def _correct(line: Line, request: Request, post: Post) -> None:
    db, channel, post_id = line.db, line.channel, str(post.platform_post_id)
    _require(channel.cannot_correct)
    revision_id = scalar(db, "SELECT revision_id FROM decisions WHERE id = %s", [request.decision_id])
    draft = load_revision(db, revision_id).drafts[post.channel]
    _require("; ".join(draft.problems_on(channel)))
    _require_untouched(line, request, post)
    _write(line, request, partial(channel.correct, line.session, posts.delivery(db, post), post_id, draft))
    with db.transaction():
        if posts.locked(db, post.id).state != "retracted":
            db.execute("SELECT take_correction(%s)", [request.id])
        posts.note(db, post, "corrected", f"revision {revision_id}", post_id)
        if post.state == "needs_person":  # it had drifted, and now reads as approved again
            posts.adopt(db, post.id, Posted(post_id))
        requests.update(db, request, state="done", error=None)
    log.info("Corrected %s", post.name)


def _require_untouched(line: Line, request: Request, post: Post) -> None:
    """An edit made by hand is replaced only by an editor who asks after it has been reported."""
    db, channel, delivery = line.db, line.channel, posts.delivery(line.db, post)
    reported = posts.change_reported_at(db, post)
    if channel.cannot_read or (reported and reported < request.requested_at):
        return
    may_have_landed = db.execute(
        """SELECT d.revision_id FROM post_requests q JOIN decisions d ON d.id = q.decision_id
           WHERE q.post_id = %s AND d.revision_id > %s AND q.lands_by IS NOT NULL ORDER BY q.id DESC""",
        [post.id, post.revision_id],
    )
    later = [load_revision(db, row.revision_id).drafts[post.channel] for row in may_have_landed.fetchall()]
    for draft in (delivery.draft, *later):
        seen = harmless(partial(channel.read, line.session, replace(delivery, draft=draft), str(post.platform_post_id)))
        if isinstance(seen, NotWritten) and seen.then in ("hold", "fail"):
            return  # this token cannot read posts
        if (live := _must(seen)) and live.as_approved:
            return
    if live is None and post.published_at and now() < post.published_at + channel.settle:
        return  # too new for its absence to mean anything
    with db.transaction():
        if posts.retraction_stands(db, current := posts.locked(db, post.id)):
            raise Blocked(NotWritten("it was withdrawn", "retry"))
        drift = posts.mark_drifted(db, current, live=live is not None, why=live.hidden if live else None)
    _require(drift)


def _complete(line: Line, request: Request, post: Post) -> None:
    db, channel = line.db, line.channel
    about = line.session, posts.delivery(db, post), str(post.platform_post_id)
    _write(line, request, partial(channel.complete, *about))
    live = LivePost(as_approved=True) if channel.cannot_read else _must(harmless(partial(channel.read, *about)))
    with db.transaction():
        requests.update(db, request, state="done", error=None)
        if live is None or live.hidden:
            posts.mark_drifted(db, post, live=live is not None, why=live.hidden if live else None)
        else:
            posts.note(db, post, "completed")


def _retract(line: Line, request: Request, post: Post) -> None:
    """Delete what is there, and come back after `settle`, until a visit finds nothing."""
    db, channel, delivery = line.db, line.channel, posts.delivery(line.db, post)
    verifying, known = request.state == "verifying", post.platform_post_id
    found: dict[str, Posted] = {}
    live = _is_live(line, delivery, known) if known and verifying else None
    if known and live is not False:
        found[known] = Posted(known)
    if post.doubted and (verifying or not known):
        seen = search(line, post)
        # The known post has been dealt with, and a platform that cannot be searched must not undo that.
        if not (known and isinstance(seen, NotWritten) and seen.then in ("hold", "fail")):
            seen = _must(seen)
            # A search can lag behind a deletion, so only a direct read counts for the known post.
            found |= {match.id: match for match in seen.matches if match.id != known}
            _require(None if found or known else seen.conflict)
            delivery = posts.delivery(db, *posts.select_posts(db, "id = %s", [post.id]))  # with any handle found
    if not found:
        _found_nothing(line, request, post)
        return
    first, *copies = found.values()
    if channel.cannot_retract and not known:
        posts.adopt(db, post.id, first)
    _require(channel.cannot_retract)
    for each in (*copies, first):
        if each is first and not known:
            posts.adopt(db, post.id, first)  # before it is deleted, so that a crash cannot lose its id
            request = replace(request, state="waiting")
        _write(line, request, partial(channel.retract, line.session, delivery, each.id))
        posts.note(db, post, "deleted", each.url or post.url, each.id)
    with db.transaction():
        posts.mark_retracted(db, post.id)
        again = now() + channel.settle
        if not (verifying and known):
            requests.update(db, request, state="verifying", error=None, tries=0, lands_by=again, retry_at=again)
        elif live is None and not copies:  # deleting twice is all the checking there can be
            requests.update(db, request, state="done", error=None)
        elif request.tries + 1 >= MOST_TRIES:
            requests.give_up(db, request, "the platform accepts its deletion, and still shows it")
    log.info("Retracted %s", post.name)


def _is_live(line: Line, delivery: Delivery, post_id: str) -> bool | None:
    """None where the platform, or this token, cannot read posts back."""
    if line.channel.cannot_read:
        return None
    seen = harmless(lambda: line.channel.read(line.session, delivery, post_id))
    if isinstance(seen, NotWritten) and seen.then in ("hold", "fail"):
        return None
    return _must(seen) is not None


def _found_nothing(line: Line, request: Request, post: Post) -> None:
    """For a post that was never seen this is no proof, so the looking goes on, less and less often."""
    db, age = line.db, now() - request.requested_at
    with db.transaction():
        current = posts.locked(db, post.id)
        if current.platform_post_id != post.platform_post_id or not posts.retraction_stands(db, post):
            return  # a late success, which the next try deletes, or an editor's resend
        if post.platform_post_id is None:
            if current.state == "uncertain":
                posts.move(db, current, state="needs_person")
            db.execute("SELECT drop_retracted(%s)", [request.id])
        if post.platform_post_id or (request.state == "verifying" and age > KEEP_LOOKING):
            requests.update(db, request, state="done", error=None)
        else:
            again = now() + max(age, timedelta(minutes=1))
            requests.update(db, request, state="verifying", error=None, tries=0, retry_at=again)
