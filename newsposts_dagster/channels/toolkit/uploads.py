"""Gets a file onto a platform, unpublished, over as many calls of `prepare` as that takes."""

from datetime import datetime, timedelta
from typing import Any, Literal

from newsposts_dagster.channels.base import Channel, Delivery, Session
from newsposts_dagster.channels.outcomes import Blocked, NotReady, NotWritten
from newsposts_dagster.content.media import PRUNED, Media, is_stored
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.text import utf16_length

STEP = timedelta(seconds=5)  # of uploading, after which the progress is committed and other posts may go
AFTER_A_BREAK = timedelta(seconds=10)
POLL_AT_LEAST = timedelta(seconds=15)
POLL_AT_MOST = timedelta(minutes=5)


def title_faults(media: Media, platform: str, limit: int) -> list[str]:
    if (length := utf16_length(media.title)) <= limit:
        return []
    return [f"the title is too long: {length} characters, and {platform}'s limit is {limit}"]


def file_of(channel: Channel, session: Session, post: Delivery) -> Media:
    if (media := post.draft.media) is None:
        raise Blocked.for_good("this channel publishes only files, and the post has none")
    if faults := channel.file_faults(media):
        raise Blocked.for_good("; ".join(faults))
    if not is_stored(session.db, media.digest):
        raise Blocked.for_good(PRUNED)
    return media


class UploadLog:
    """An upload's progress, kept in the post's handle. It only appends, as the ledger requires of a post in doubt."""

    def __init__(self, post: Delivery) -> None:
        self._steps: list[dict[str, Any]] = list(post.handle.get("steps", ()))

    @property
    def handle(self) -> dict[str, Any]:
        return {"steps": list(self._steps)}

    def get(self, fact: str) -> Any:
        """The latest value of a fact about the current upload, or None."""
        facts: dict[str, Any] = {}
        for step in self._steps:
            facts = step if "afresh" in step else facts | step
        return facts.get(fact)

    @property
    def age(self) -> timedelta:
        """Since the last thing that was noted."""
        return now() - datetime.fromisoformat(self.get("at"))

    def note(self, **facts: Any) -> None:
        self._steps.append(facts | {"at": now().isoformat()})

    def begin(self, reason: str, **facts: Any) -> NotReady:
        """A new upload, which is committed before it goes any further."""
        self.note(afresh=True, **facts)
        return NotReady(self.handle, reason, now())

    def uploading(self, done: int, size: int, *, broken: bool = False) -> NotReady:
        again = now() + AFTER_A_BREAK if broken else now()
        return NotReady(self.handle, f"uploading: {done * 100 // size}% of {size / 1e6:,.0f} MB", again)

    def processing(self, platform: str, give_up_after: timedelta) -> NotReady:
        if self.age > give_up_after:
            return self.abandon(f"{platform} never finished processing the file", "retry")
        wait = min(max(self.age / 4, POLL_AT_LEAST), POLL_AT_MOST)
        return NotReady(self.handle, f"{platform} is processing the file", now() + wait)

    def abandon(self, reason: str, then: Literal["retry", "fail"]) -> NotReady:
        """Count a failure, and have the next try start from nothing."""
        self.note(afresh=True)
        return NotReady(self.handle, reason, now(), NotWritten(reason, then))
