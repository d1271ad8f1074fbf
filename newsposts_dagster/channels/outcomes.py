"""What a platform can tell us about a post."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, Self

from newsposts_dagster.core.clock import now


@dataclass(frozen=True)
class Posted:
    id: str
    url: str | None = None
    at: datetime | None = None
    incomplete: str | None = None  # live, but lacking something approved, which `Channel.complete` can add
    # From a look-up that found a post without its handle: what `prepare` would have returned.
    handle: dict[str, Any] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", str(self.id))  # many platforms' ids are JSON numbers


@dataclass(frozen=True)
class NotWritten:
    """Proof that this attempt created nothing, and what to do about it.

    `retry`: send this post again, a bounded number of times. `fail`: the platform will never take it.
    `hold`: the whole channel needs a person (a dead credential). `wait`: the whole channel is rate limited.
    """

    reason: str
    then: Literal["retry", "fail", "hold", "wait"]
    until: datetime | None = None


@dataclass(frozen=True)
class Unknown:
    """The post may exist. This is the answer to anything that a platform's contract does not list."""

    reason: str


Outcome = Posted | NotWritten | Unknown


class Blocked(Exception):
    """A call that cannot create a post went wrong."""

    def __init__(self, outcome: NotWritten) -> None:
        super().__init__(outcome.reason)
        self.outcome = outcome

    @classmethod
    def for_good(cls, reason: str) -> Self:
        """Trying again would not help, so the post goes to a person."""
        return cls(NotWritten(reason, "fail"))


class NotReady(Exception):
    """From `prepare`: commit this handle, and call again at `at`. It spends no attempt.

    With `refusal`, the work so far is lost: the handle records that, and the refusal counts like any other.
    """

    def __init__(self, handle: dict[str, Any], reason: str, at: datetime, refusal: NotWritten | None = None) -> None:
        super().__init__(reason)
        self.handle, self.at, self.refusal = handle, at, refusal


@dataclass(frozen=True)
class LookUp:
    """What a complete search of the platform showed. A search that could not finish raises `Blocked` instead."""

    matches: tuple[Posted, ...] = ()
    repeat_until: datetime | None = None  # set only where the platform itself makes a repeat safe, up to then
    conflict: str | None = None  # something is there that only a person can judge
    own_conflict: bool = False  # and it is this very post, changed or taken down, rather than one like it

    @classmethod
    def safe_to_repeat(cls) -> Self:
        """The post is not there, and the platform will always stop a second copy of it."""
        return cls(repeat_until=now() + timedelta(days=1))


@dataclass(frozen=True)
class LivePost:
    """A published post as the platform has it now."""

    as_approved: bool
    engagement: dict[str, int] = field(default_factory=dict)  # of likes, reposts, replies, quotes, views and clicks
    hidden: str | None = None  # why the public cannot see it, though the platform has it
