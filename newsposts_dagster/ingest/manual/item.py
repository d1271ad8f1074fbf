"""What a story and a clip have in common when a person adds them."""

from collections.abc import Mapping
from dataclasses import dataclass

from newsposts_dagster.core.database import Db
from newsposts_dagster.rules.identity import SUBMITTED


@dataclass(frozen=True)
class Submission:
    item_hash: str
    title: str
    status: str
    reason: str | None
    queued: bool  # by this call; otherwise nothing changed
    problem: str | None = None  # why the page could not be read

    @property
    def message(self) -> str:
        short = self.item_hash[:8]
        if self.queued:
            unread = f"\nThe page could not be read ({self.problem}), so check the draft." if self.problem else ""
            return f"Added {short}: {self.title}{unread}\nIt will be drafted by the next run, or at once under up."
        standing = self.status.replace("_", " ") + (f" ({self.reason})" if self.reason else "")
        again = self.status in ("stale", "rejected", "timed_out")
        advice = f"\nFor a fresh card, run newsposts review reopen {short}" if again else ""
        return f"Already known as {short}: {self.title}\nNothing changed. It is {standing}.{advice}"


def add_by_hand(db: Db, params: Mapping[str, str]) -> None:
    db.execute(_ADD_ITEM, {**params, "source": SUBMITTED})


def queue_by_hand(db: Db, params: Mapping[str, str], *, trusted: bool = False) -> None:
    """Ask for its draft, which is made even when the review queue is full."""
    for statement in _QUEUE:
        db.execute(statement, {**params, "source": SUBMITTED, "trusted": trusted})


_ADD_ITEM = """
INSERT INTO items (item_hash, canonical_url, link, title, summary, source, first_seen_at, fresh_from, partition_key,
                   run_id, status, kind)
VALUES (%(item)s, %(canonical)s, %(link)s, %(title)s, %(summary)s, %(source)s, now(), now(), %(partition)s, %(source)s,
        'new', CASE %(link)s WHEN '' THEN 'clip' ELSE 'story' END)
"""

# The entry keeps the link as typed: only that host can be trusted when the story is drafted.
_QUEUE = (
    """INSERT INTO entries (fingerprint, source, link, canonical_url, title, summary, baseline, partition_key,
                            item_hash, shares_link, trusted, by_hand)
       VALUES (gen_random_uuid(), %(source)s, %(typed)s, %(canonical)s, %(title)s, %(summary)s, false, %(partition)s,
               %(item)s, strpos(%(typed)s, '#') > 0, %(trusted)s, true)""",
    """UPDATE items SET status = 'new', reason = 'submitted by ' || %(by)s, fresh_from = now(), draft_failures = 0,
                        failed_at = NULL, leased_by = NULL
       WHERE item_hash = %(item)s""",
    "INSERT INTO draft_requests (item_hash, editor) VALUES (%(item)s, %(by)s)",
)
