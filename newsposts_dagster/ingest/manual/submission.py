"""The result of adding a story or a clip by hand, and the request for its draft."""

from dataclasses import dataclass

from newsposts_dagster.core.database import Db
from newsposts_dagster.store import items
from newsposts_dagster.store.item_reasons import ItemStatus, ReasonCode


@dataclass(frozen=True)
class Submission:
    item_hash: str
    title: str
    status: ItemStatus
    reason: str | None
    queued: bool  # by this call; otherwise nothing changed
    problem: str | None = None  # why the page could not be read

    @classmethod
    def of(cls, item: items.Item, queued: bool, problem: str | None = None) -> "Submission":
        return cls(item.item_hash, item.title or item.link, item.status, item.reason, queued, problem)

    @property
    def message(self) -> str:
        short = self.item_hash[:8]
        if self.queued:
            unread = f"\nThe page could not be read ({self.problem}), so check the draft." if self.problem else ""
            return f"Added {short}: {self.title}{unread}\nIt will be drafted by the next run, or at once under up."
        state = self.status.replace("_", " ") + (f" ({self.reason})" if self.reason else "")
        again = self.status in ("stale", "rejected", "timed_out")
        advice = f"\nFor a fresh card, run newsposts review reopen {short}" if again else ""
        return f"Already known as {short}: {self.title}\nNothing changed. It is {state}.{advice}"


def queue_for_drafting(db: Db, item_hash: str, editor: str) -> None:
    items.waive_age(db, item_hash)
    items.request_draft(db, item_hash, editor, why=ReasonCode.SUBMITTED)
