"""Carries out corrections, retractions and repairs on a platform. None of its calls can create a post."""

import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from newsposts_dagster.channels.drafts import problems_on
from newsposts_dagster.channels.outcomes import Blocked, LivePost, NotWritten, Posted
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import explain
from newsposts_dagster.publishing.reconcile import KEEP_LOOKING, search
from newsposts_dagster.publishing.sending import ChannelWorker, is_live
from newsposts_dagster.publishing.sign_in import may_not_read, or_blocked, read_only
from newsposts_dagster.store import posts, requests
from newsposts_dagster.store.posts import Post
from newsposts_dagster.store.requests import PostRequest
from newsposts_dagster.store.revisions import load_revision

log = logging.getLogger(__name__)

MOST_TRIES = 8


def make_changes(worker: ChannelWorker, tried: set[int], began: datetime, *, skip_backoff: bool) -> None:
    """Try each due request that is not in `tried`, and add it. Raises `Blocked` at a rate limit."""

    def is_next(request: PostRequest) -> bool:
        just_failed = request.kind == "complete" and request.requested_at >= began
        return request.id not in tried and not just_failed

    due = partial(requests.due, worker.db, worker.session.name, worker.channel, skip_backoff=skip_backoff)
    while request := next(filter(is_next, due()), None):
        tried.add(request.id)
        if requests.begin_try(worker.db, request):
            _try(worker, request, posts.load_post(worker.db, request.post_id))


def _try(worker: ChannelWorker, request: PostRequest, post: Post) -> None:
    db = worker.db
    try:
        {"correct": _correct, "retract": _retract, "complete": _complete}[request.kind](worker, request, post)
    except Blocked as blocked:
        why = blocked.outcome
        posts.note(db, post, "not_changed", f"{request.kind}: {why.reason}")
        log.warning("Could not %s %s: %s", request.kind, post.name, explain(why.reason))
        if why.then == "wait":
            requests.undo_try(db, request)
            raise
        # The account has just signed in, so a refused credential is a missing scope, which need not stop new posts.
        if why.then == "fail" or request.tries + 1 >= MOST_TRIES:
            requests.give_up(db, request, why.reason)
        else:
            requests.fail_try(db, request, why.reason)


def _fail_if(reason: str | None) -> None:
    if reason:
        raise Blocked(NotWritten(reason, "fail"))


def _write(worker: ChannelWorker, request: PostRequest, call: Callable[[], None]) -> None:
    """Change the live post. The deadline is stored first, so that a later correction can wait for it to pass."""
    wire, deadline = worker.session.wire, now() + worker.channel.timeout
    if not requests.may_land_by(worker.db, request, deadline + worker.channel.settle):
        raise Blocked(NotWritten("it was withdrawn", "retry"))
    wire.deadline = deadline
    try:
        refusal = read_only(call)
    finally:
        wire.deadline = None
    if refusal is None or refusal.then != "retry":  # the platform answered
        requests.may_land_by(worker.db, request, request.lands_by)
    or_blocked(refusal)


def _correct(worker: ChannelWorker, request: PostRequest, post: Post) -> None:
    db, channel, post_id = worker.db, worker.channel, str(post.platform_post_id)
    revision_id = db.one(int, "SELECT revision_id FROM decisions WHERE id = %s", [request.decision_id])
    draft = load_revision(db, revision_id).drafts[post.channel]
    delivery, corrected = replace(posts.delivery(db, post), request_id=request.lasting_id), draft.part(post.part)
    may_show = [delivery.draft, *_may_have_landed(db, post)]
    is_the_same = all((each.text, each.warning) == (corrected.text, corrected.warning) for each in may_show)
    if not (draft.replies and is_the_same and post.state == "published"):  # else it changes only other parts
        _fail_if(channel.cannot_correct)
        _fail_if("; ".join(problems_on(draft, channel)))
        _require_untouched(worker, request, post, may_show)
        _write(worker, request, partial(channel.correct, worker.session, delivery, post_id, corrected))
    requests.finish_correction(db, request, post, revision_id)
    log.info("Corrected %s", post.name)


def _may_have_landed(db: Db, post: Post) -> list[Draft]:
    """This part, as each correction that got no answer would have left it."""
    revision_ids = db.all(
        int,
        """SELECT d.revision_id FROM post_requests q JOIN decisions d ON d.id = q.decision_id
           WHERE q.post_id = %s AND d.revision_id > %s AND q.lands_by IS NOT NULL ORDER BY q.id DESC""",
        [post.id, post.revision_id],
    )
    return [load_revision(db, each).drafts[post.channel].part(post.part) for each in revision_ids]


def _require_untouched(worker: ChannelWorker, request: PostRequest, post: Post, may_show: list[Draft]) -> None:
    """A correction overwrites an edit made on the platform only if it was requested after that edit was reported."""
    db, channel, delivery = worker.db, worker.channel, posts.delivery(worker.db, post)
    reported, post_id = posts.change_reported_at(db, post), str(post.platform_post_id)
    if channel.cannot_read or (reported and reported < request.requested_at):
        return
    for draft in may_show:
        seen = read_only(partial(channel.read, worker.session, replace(delivery, draft=draft), post_id))
        if may_not_read(seen):
            return
        if (live := or_blocked(seen)) and live.as_approved:
            return
    if live is None and post.published_at and now() < post.published_at + channel.settle:
        return  # too new for its absence to mean anything
    with db.transaction():
        if posts.retraction_stands(db, current := posts.locked(db, post.id)):
            raise Blocked(NotWritten("it was withdrawn", "retry"))
        drift = posts.mark_drifted(db, current, live)
    _fail_if(drift)


def _complete(worker: ChannelWorker, request: PostRequest, post: Post) -> None:
    db, channel = worker.db, worker.channel
    about = worker.session, posts.delivery(db, post), str(post.platform_post_id)
    _write(worker, request, partial(channel.complete, *about))
    live = LivePost(as_approved=True) if channel.cannot_read else or_blocked(read_only(partial(channel.read, *about)))
    with db.transaction():
        requests.finish(db, request)
        if live is None or live.hidden:
            posts.mark_drifted(db, post, live)
        else:
            posts.note(db, post, "completed")


def _retract(worker: ChannelWorker, request: PostRequest, post: Post) -> None:
    """Delete what is there, and come back after `settle`, until nothing is found."""
    db, channel, delivery = worker.db, worker.channel, posts.delivery(worker.db, post)
    verifying, known = request.state == "verifying", post.platform_post_id
    found: dict[str, Posted] = {}
    live = is_live(worker, post) if known and verifying else None
    if known and live is not False:
        found[known] = Posted(known)
    if post.doubted and channel.why_no_search:
        _fail_if(None if known else f"{channel.why_no_search}. If it is there, settle it as posted first")
    elif post.doubted and (verifying or not known):
        seen = search(worker, post)
        # The known post has been dealt with, and a platform that cannot be searched must not undo that.
        if not (known and may_not_read(seen)):
            seen = or_blocked(seen)
            # A search can lag behind a deletion, so only a direct read counts for the known post.
            found |= {match.id: match for match in seen.matches if match.id != known}
            _fail_if(None if found or known else seen.conflict)
            delivery = posts.delivery(db, posts.load_post(db, post.id))  # with any handle found
    if not found:
        _found_nothing(worker, request, post)
        return
    first, *copies = found.values()
    delivery = replace(delivery, request_id=request.lasting_id)
    if channel.cannot_retract and not known:
        posts.adopt(db, post.id, first)
    _fail_if(channel.cannot_retract)
    for each in (*copies, first):
        if each is first and not known:
            posts.adopt(db, post.id, first)  # before it is deleted, so that a crash cannot lose its id
            request = replace(request, state="waiting")
            if any(
                later.is_in_doubt and later.state != "dropped" for later in posts.thread_of(db, post)[post.part + 1 :]
            ):
                return  # finding it has put its reply in doubt, and that is deleted first
        _write(worker, request, partial(channel.retract, worker.session, delivery, each.id))
        posts.note(db, post, "deleted", each.url or post.url, each.id)
    with db.transaction():
        posts.mark_retracted(db, post.id)
        if channel.retracts_once:
            requests.finish(db, request)
        elif not (verifying and known):
            requests.verify_later(db, request, now() + channel.settle, just_deleted=True)
        elif live is None and not copies:  # deleting twice is all the checking there can be
            requests.finish(db, request)
        elif request.tries + 1 >= MOST_TRIES:
            requests.give_up(db, request, "the platform accepts its deletion, and still shows it")
    log.info("Retracted %s", post.name)


def _found_nothing(worker: ChannelWorker, request: PostRequest, post: Post) -> None:
    """A post in doubt may still turn up, so the search for it goes on, less and less often."""
    db, age = worker.db, now() - request.requested_at
    with db.transaction():
        current = posts.locked(db, post.id)
        if current.platform_post_id != post.platform_post_id or not posts.retraction_stands(db, post):
            return  # a late success, which the next try deletes, or an editor's resend
        if post.platform_post_id is None:
            posts.drop_not_found(db, current, request.id)
        if post.platform_post_id or (request.state == "verifying" and age > KEEP_LOOKING):
            requests.finish(db, request)
        else:
            requests.verify_later(db, request, now() + max(age, timedelta(minutes=1)), just_deleted=False)
