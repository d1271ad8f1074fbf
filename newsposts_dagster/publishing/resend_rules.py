"""When a post is sent again. These rules are pure: the dispatcher carries them out.

The last attempt         The post is sent again
provably wrote nothing   after a backoff, until it has failed `MOST_FAILURES` times: `after_refusal`
has an unknown outcome   only if it can no longer land, a search finds nothing, and the platform itself would
                         refuse a second copy: `after_look_up`. Otherwise a person is asked
was left to a person     only when an editor says so (`actions/resolve.py`), and unless a last search finds it
                         (`search_before_send.py`)
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from newsposts_dagster.channels.outcomes import LookUp, NotWritten, Posted
from newsposts_dagster.core.clock import backoff
from newsposts_dagster.store.post_reasons import PostCode, PostReason
from newsposts_dagster.store.posts import AfterRefusal, Post

MOST_FAILURES = 5  # sends proven not written, before the post fails
MOST_REPEATS = 5  # attempts of a post in doubt, before it goes to a person
FAILED_LOOKS = 5  # look-ups that could not finish, likewise


def after_refusal(post: Post, refusal: NotWritten, *, repeating: bool, at: datetime) -> AfterRefusal:
    """The proof covers this attempt alone: a post that was in doubt stays in doubt."""
    if repeating:
        return AfterRefusal("uncertain", post.failures, at + backoff(post.attempt))
    if refusal.then in ("hold", "wait"):
        return AfterRefusal("scheduled", post.failures, None)
    failures = post.failures + 1
    if refusal.then == "fail" or failures >= MOST_FAILURES:
        return AfterRefusal("uncertain" if post.doubted else "failed", failures, None)
    return AfterRefusal("scheduled", failures, refusal.until or at + backoff(failures))


@dataclass(frozen=True)
class LookAgain:
    reason: PostReason
    at: datetime


@dataclass(frozen=True)
class AskPerson:
    reason: PostReason


@dataclass(frozen=True)
class Repeat:
    until: datetime


def after_look_up(
    post: Post, seen: LookUp | NotWritten, *, settle: timedelta, stale: bool, looked_at: datetime
) -> Posted | Repeat | LookAgain | AskPerson:
    """`seen` is `NotWritten` when the search could not finish. `looked_at` is when it began."""
    soon = looked_at + backoff(post.looks + 1, timedelta(seconds=10))
    settled_at = (post.attempt_deadline or looked_at) + settle
    if isinstance(seen, NotWritten):
        reason = PostCode.SEARCH_FAILED.reason(seen.reason)
        if seen.then == "hold" or (seen.then != "wait" and looked_at >= settled_at and post.looks + 1 >= FAILED_LOOKS):
            return AskPerson(reason)
        return LookAgain(reason, seen.until or soon)
    if len(seen.matches) == 1:
        return seen.matches[0]
    if seen.matches:
        return AskPerson(PostCode.SEVERAL_MATCHES.reason(", ".join(match.id for match in seen.matches)))
    if looked_at < settled_at:
        return LookAgain(PostCode.MAY_STILL_LAND.reason(), min(soon, settled_at))
    if seen.conflict:
        return AskPerson(PostCode.CONFLICT.reason(seen.conflict))
    if seen.repeat_until is None or seen.repeat_until <= looked_at:
        return AskPerson(PostCode.REPEAT_UNSAFE.reason())
    if stale:
        return AskPerson(PostCode.TOO_OLD_TO_REPEAT.reason())
    if post.attempt - post.failures >= MOST_REPEATS:
        return AskPerson(PostCode.TOO_MANY_REPEATS.reason(post.attempt))
    return Repeat(seen.repeat_until)
