"""What an outcome or a look-up means for a post. Pure: the dispatcher carries it out."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from newsposts_dagster.channels.outcomes import LookUp, NotWritten, Posted
from newsposts_dagster.core.clock import backoff
from newsposts_dagster.store.posts import Post

MOST_FAILURES = 5  # sends proven not written, before the post fails
MOST_REPEATS = 5  # attempts of a post in doubt, before it goes to a person
FAILED_LOOKS = 5  # look-ups that could not finish, likewise


@dataclass(frozen=True)
class AfterRefusal:
    state: Literal["scheduled", "failed", "uncertain"]
    failures: int
    retry_at: datetime | None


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
    reason: str
    at: datetime


@dataclass(frozen=True)
class AskPerson:
    reason: str


@dataclass(frozen=True)
class Repeat:
    until: datetime


def after_look_up(
    post: Post, seen: LookUp | NotWritten, *, settle: timedelta, stale: bool, looked_at: datetime
) -> Posted | Repeat | LookAgain | AskPerson:
    """`seen` is `NotWritten` when the search could not finish. `looked_at` is when it began."""
    settled_at = (post.attempt_deadline or looked_at) + settle
    if isinstance(seen, NotWritten):
        reason = f"the send's outcome is unknown, and the platform cannot be searched: {seen.reason}"
        if seen.then == "hold" or (seen.then != "wait" and looked_at >= settled_at and post.looks + 1 >= FAILED_LOOKS):
            return AskPerson(reason)
        return LookAgain(reason, seen.until or looked_at + backoff(post.looks + 1, timedelta(seconds=10)))
    if len(seen.matches) == 1:
        return seen.matches[0]
    if seen.matches:
        return AskPerson(f"the platform has several matching posts: {', '.join(match.id for match in seen.matches)}")
    if looked_at < settled_at:
        soon = looked_at + backoff(post.looks + 1, timedelta(seconds=10))
        return LookAgain("the send's outcome is unknown; not found yet, and it may still land", min(soon, settled_at))
    if seen.conflict:
        return AskPerson(seen.conflict)
    unknown = "the send's outcome is unknown and the post was not found"
    if seen.repeat_until is None or seen.repeat_until <= looked_at:
        return AskPerson(f"{unknown}, but that is no proof, and sending again could post it twice")
    if stale:
        return AskPerson(f"{unknown}; the story is now older than max_age")
    if post.attempt - post.failures >= MOST_REPEATS:
        return AskPerson(f"{unknown}, after {post.attempt} attempts")
    return Repeat(seen.repeat_until)
