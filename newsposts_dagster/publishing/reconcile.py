"""Settles posts whose outcome is unknown, by looking on the platform."""

import logging
from dataclasses import replace
from datetime import timedelta

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.outcomes import LookUp, NotWritten, Posted
from newsposts_dagster.core.clock import backoff, now
from newsposts_dagster.core.database import Db
from newsposts_dagster.publishing.link_checks import is_held_by_source
from newsposts_dagster.publishing.resend_rules import AskPerson, LookAgain, Repeat, after_look_up
from newsposts_dagster.publishing.schedule import is_stale
from newsposts_dagster.publishing.sending import ChannelWorker, send
from newsposts_dagster.publishing.sign_in import read_only
from newsposts_dagster.store import copies, posts
from newsposts_dagster.store.pauses import is_paused
from newsposts_dagster.store.posts import Post

log = logging.getLogger(__name__)

KEEP_LOOKING = timedelta(days=3)  # for a late match, while a post waits for a person
PAID_SKIP_BACKOFF = timedelta(hours=1)  # where reads cost money, how long that search may skip its backoff


def posts_to_look_up(db: Db, name: str, channel: Channel, *, skip_backoff: bool) -> list[Post]:
    skip_for = PAID_SKIP_BACKOFF if channel.reads_cost_money else KEEP_LOOKING
    return posts.select_posts(
        db,
        """channel = %s
           AND (%s AND (state = 'uncertain' OR sent_at > now() - %s) OR retry_at IS NULL OR retry_at <= now())
           AND (state = 'uncertain'
                OR %s AND state = 'needs_person' AND doubted AND platform_post_id IS NULL AND sent_at > now() - %s)
           AND NOT EXISTS (SELECT FROM post_requests q  -- which does its own looking
                           WHERE q.post_id = p.id AND kind = 'retract'
                             AND q.state IN ('waiting', 'verifying'))
           ORDER BY id""",
        [name, skip_backoff, skip_for, not channel.why_no_search, KEEP_LOOKING],
    )


def look_up(worker: ChannelWorker, post: Post) -> LookUp | NotWritten:
    """A post that another row owns is no match, whatever its text."""
    seen = read_only(lambda: worker.channel.look_up(worker.session, posts.delivery(worker.db, post)))
    if isinstance(seen, NotWritten):
        return seen
    others = posts.owned_by_others(worker.db, post, [match.id for match in seen.matches])
    return replace(seen, matches=tuple(match for match in seen.matches if match.id not in others))


def keep_evidence(db: Db, post: Post, seen: LookUp | NotWritten) -> None:
    if isinstance(seen, NotWritten):
        posts.note(db, post, "looked", f"could not search: {seen.reason}")
        return
    for match in seen.matches:
        posts.keep_match(db, post, match)
    if not seen.matches:
        posts.note(db, post, "looked", seen.conflict or "not found")


def search(worker: ChannelWorker, post: Post) -> LookUp | NotWritten:
    """Look on the platform and keep the evidence."""
    seen, why_not = look_up(worker, post), worker.channel.why_no_search
    keep_evidence(worker.db, post, NotWritten(why_not, "hold") if why_not else seen)
    return seen


def reconcile(worker: ChannelWorker, post: Post) -> None:
    db, began = worker.db, now()
    stale = is_stale(post, worker.settings.max_age)
    verdict = after_look_up(post, search(worker, post), settle=worker.channel.settle, stale=stale, looked_at=began)
    later = began + backoff(post.looks + 1, timedelta(minutes=1), timedelta(hours=6))
    match verdict:
        case Posted():
            posts.adopt(db, post.id, verdict)
            log.info("Found %s on the platform: %s", post.name, verdict.url or verdict.id)
        case _ if post.state == "needs_person":
            posts.search_again(db, post, later, post.looks + 1)
        case LookAgain():
            posts.search_again(db, post, verdict.at, post.looks + 1, verdict.reason)
        case AskPerson():
            posts.ask_person(db, post, verdict.reason, search_at=later)
        case Repeat():
            # The backoff is set first, so that a repeat which cannot begin is not tried on every tick.
            posts.postpone(db, post, began + backoff(post.attempt))
            if not (is_paused(db, post.channel) or copies.is_held(db) or is_held_by_source(db, worker.settings, post)):
                send(worker, post, verdict.until)
