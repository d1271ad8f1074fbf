"""Settles posts whose outcome is unknown, by looking on the platform."""

import logging
from dataclasses import replace
from datetime import timedelta

from psycopg.types.json import Jsonb

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.outcomes import LookUp, NotWritten, Posted
from newsposts_dagster.core.clock import backoff, now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import explain
from newsposts_dagster.publishing.schedule import is_stale
from newsposts_dagster.publishing.sending import Line, harmless, send
from newsposts_dagster.publishing.source_link import post_is_held
from newsposts_dagster.publishing.verdicts import AskPerson, LookAgain, Repeat, after_look_up
from newsposts_dagster.store import copies, posts
from newsposts_dagster.store.posts import Post
from newsposts_dagster.store.timetable import is_paused

log = logging.getLogger(__name__)

KEEP_LOOKING = timedelta(days=3)  # for a late match, while a post waits for a person
PAID_HASTE = timedelta(hours=1)


def doubt_orphans(db: Db, name: str) -> None:
    """The caller holds the channel's lock, so whoever was sending these has gone."""
    for post in posts.select_posts(db, "channel = %s AND state = 'sending'", [name]):
        with db.transaction():
            if posts.move(db, post, state="uncertain", error="outcome unknown: the worker stopped while sending"):
                posts.note(db, post, "unknown", "the worker stopped while sending")


def posts_to_look_up(db: Db, name: str, channel: Channel, *, eager: bool) -> list[Post]:
    """Where reads cost money, even an eager caller soon keeps to the backoff of a post that waits for a person."""
    eager_for = PAID_HASTE if channel.reads_cost_money else KEEP_LOOKING
    return posts.select_posts(
        db,
        """channel = %s
           AND (%s AND (state = 'uncertain' OR sent_at > now() - %s) OR retry_at IS NULL OR retry_at <= now())
           AND (state = 'uncertain'
                OR state = 'needs_person' AND doubted AND platform_post_id IS NULL AND sent_at > now() - %s)
           AND NOT EXISTS (SELECT FROM post_requests q  -- which does its own looking
                           WHERE q.post_id = publish_log.id AND kind = 'retract'
                             AND q.state IN ('waiting', 'verifying'))
           ORDER BY id""",
        [name, eager, eager_for, KEEP_LOOKING],
    )


def look_up(line: Line, post: Post) -> LookUp | NotWritten:
    """A post that another row owns is no match, whatever its text."""
    seen = harmless(lambda: line.channel.look_up(line.session, posts.delivery(line.db, post)))
    if isinstance(seen, NotWritten):
        return seen
    others = posts.owned_by_others(line.db, post, [match.id for match in seen.matches])
    return replace(seen, matches=tuple(match for match in seen.matches if match.id not in others))


def keep_evidence(db: Db, post: Post, seen: LookUp | NotWritten) -> None:
    if isinstance(seen, NotWritten):
        posts.note(db, post, "looked", f"could not search: {seen.reason}")
        return
    for match in seen.matches:
        posts.note(db, post, "found", match.url, match.id)
        if match.handle:  # what the row has already is never changed
            db.execute("UPDATE publish_log SET handle = %s || handle WHERE id = %s", [Jsonb(match.handle), post.id])
    if not seen.matches:
        posts.note(db, post, "looked", seen.conflict or "not found")


def search(line: Line, post: Post) -> LookUp | NotWritten:
    """Look on the platform and keep the evidence."""
    keep_evidence(line.db, post, seen := look_up(line, post))
    return seen


def reconcile(line: Line, post: Post) -> None:
    db, began = line.db, now()
    stale = is_stale(post, line.settings.max_age)
    verdict = after_look_up(post, search(line, post), settle=line.channel.settle, stale=stale, looked_at=began)
    later = began + backoff(post.looks + 1, timedelta(minutes=1), timedelta(hours=6))
    match verdict:
        case Posted():
            posts.adopt(db, post.id, verdict)
            log.info("Found %s on the platform: %s", post.name, verdict.url or verdict.id)
        case _ if post.state == "needs_person":
            posts.move(db, post, looks=post.looks + 1, retry_at=later)
        case LookAgain():
            posts.move(db, post, looks=post.looks + 1, retry_at=verdict.at, error=explain(verdict.reason))
        case AskPerson():
            posts.hand_over(db, post, "needs_person", verdict.reason, retry_at=later)
        case Repeat():
            # The pause is set first, so that a repeat which cannot begin is not tried on every tick.
            posts.move(db, post, retry_at=began + backoff(post.attempt))
            if not (is_paused(db, post.channel) or copies.is_held(db) or post_is_held(db, line.settings, post)):
                send(line, post, verdict.until)
