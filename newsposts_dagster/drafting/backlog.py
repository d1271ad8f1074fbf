"""The stories that wait for a draft, and telling editors of them when a full review queue is the cause."""

from dataclasses import dataclass
from datetime import tzinfo

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, lock_transaction
from newsposts_dagster.core.text import count, shorten
from newsposts_dagster.drafting import queue
from newsposts_dagster.rules.workload import CLEARLY_BETTER, ReviewRules
from newsposts_dagster.store.alerts import AlertCode, raise_alert, withdraw_alert
from newsposts_dagster.store.items import Item, select_items

NAMED = 3  # stories that the alert and the desk name


@dataclass(frozen=True)
class Backlog:
    stories: int
    best: list[Item]  # best first


def backlog(db: Db) -> Backlog:
    named = "JOIN backlog ON item_hash = ANY(best) WHERE status = 'new' ORDER BY array_position(best, item_hash)"
    waiting = db.one(int, "SELECT count(*) FROM items WHERE in_flight(status) AND status = 'new'")
    return Backlog(waiting, select_items(db, named))


def report_backlog(db: Db, rules: ReviewRules, zone: tzinfo) -> None:
    """Editors are told once for each time that the queue is full, and again only of a clearly better story."""
    with db.transaction():
        lock_transaction(db, "backlog")
        best, told_of = queue.next_in_line(db, NAMED), db.first(str, "SELECT told_of FROM backlog")
        if not best or queue.open_reviews(db) < rules.max_open:
            withdraw_alert(db, AlertCode.QUEUE_FULL)
            told_of = None
        elif rules.is_open(zone, now()):
            told = db.first(float, "SELECT score FROM scores WHERE item_hash = %s", [told_of])
            if told is None or best[0].score >= CLEARLY_BETTER * told:
                withdraw_alert(db, AlertCode.QUEUE_FULL)
                told_of = best[0].item_hash
            raise_alert(db, AlertCode.QUEUE_FULL, _message(best))
        db.execute(
            """INSERT INTO backlog AS old (best, told_of) VALUES (%s, %s)
               ON CONFLICT (only_row) DO UPDATE SET best = excluded.best, told_of = excluded.told_of
               WHERE old IS DISTINCT FROM excluded""",
            [[story.item_hash for story in best], told_of],
        )


def _message(best: list[queue.NextInLine]) -> str:
    waiting = count(best[0].total, "more story waits", "more stories wait")
    titles = ", ".join(f'"{shorten(story.title, 120)}"' for story in best)
    return f"The review queue is full, and {waiting} for a draft. Best first: {titles}. Deciding cards makes room."
