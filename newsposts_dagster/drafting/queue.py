"""Which items are drafted next, and how many the review queue has room for."""

from datetime import tzinfo
from typing import NamedTuple

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import IN_RUN, Db, Run, lock_transaction
from newsposts_dagster.rules.workload import CLEARLY_BETTER, ReviewRules
from newsposts_dagster.store import items
from newsposts_dagster.store.edit_checks import any_waiting
from newsposts_dagster.store.items import DRAFTABLE, EVER_REQUESTED, LEASED, LEFT_WAITING, PUT_OFF, REQUESTED, Item

SHARED_LEASE = 8  # items that a run takes at a time, when others want some too

_OPEN = f"in_flight(status) AND (status = 'pending_approval' OR {LEASED})"
_SCORE = "(SELECT score FROM scores s WHERE s.item_hash = items.item_hash) AS score"
_IN_LINE = f"""{DRAFTABLE} AND {IN_RUN} AND (compared_at IS NOT NULL OR status = 'failed')
               AND (%(live)s OR NOT {PUT_OFF}) AND item_hash <> ALL(%(tried)s::text[])"""


class Capacity(NamedTuple):
    stories: int
    limit: str  # what any further story is waiting for


class NextInLine(NamedTuple):
    item_hash: str
    title: str
    score: float
    total: int  # of the stories that wait


def capacity(db: Db, rules: ReviewRules, zone: tzinfo) -> Capacity:
    """How many more stories may be drafted now."""
    free, by_time = rules.max_open - open_reviews(db), _capacity_by_time(db, rules, zone)
    if by_time and by_time.stories <= max(0, free):
        return by_time
    return Capacity(free, f"room in the review queue (review.max_open is {rules.max_open})")


def open_reviews(db: Db) -> int:
    """Counting the items that are being drafted."""
    return db.one(int, f"SELECT count(*) FROM items WHERE {_OPEN}")


def _capacity_by_time(db: Db, rules: ReviewRules, zone: tzinfo) -> Capacity | None:
    """What the review hours and the daily limit allow. These hold however good a story is."""
    if not rules.is_open(zone, now()):
        return Capacity(0, "the review hours to begin")
    if (quota := rules.quota(zone, now())) is None:
        return None
    today = db.one(int, "SELECT count(*) FROM revisions WHERE created_at >= %s AND NOT asked_for(id)", [quota.since])
    leased = db.one(int, f"SELECT count(*) FROM items WHERE {_OPEN} AND status <> 'pending_approval'")
    return Capacity(quota.stories - today - leased, f"a turn (review.max_per_day is {rules.max_per_day})")


def _going_ahead(db: Db, run: Run, rules: ReviewRules, zone: tzinfo, tried: list[str]) -> list[str]:
    """The items that are clearly better than what fills the queue, and than any story that they may repeat."""
    by_time = _capacity_by_time(db, rules, zone)
    if (most := min(rules.max_extra, by_time.stories) if by_time else rules.max_extra) <= 0:
        return []
    waiting = db.all(
        tuple[str, float],
        f"""SELECT item_hash, score FROM (
                SELECT item_hash, duplicate_of, {_SCORE} FROM items
                WHERE {_IN_LINE} AND NOT {REQUESTED} OFFSET 0) AS waiting  -- so each is scored once
            WHERE duplicate_of IS NULL
               OR score >= %(better)s * (SELECT s.score FROM scores s WHERE s.item_hash = waiting.duplicate_of)
            ORDER BY score DESC LIMIT %(most)s""",
        {**run.params, "tried": tried, "most": most, "better": CLEARLY_BETTER},
    )
    in_review = db.all(tuple[float, bool], f"SELECT {_SCORE}, {EVER_REQUESTED} FROM items WHERE {_OPEN}")
    if len(in_review) < rules.max_open:  # one has just been decided
        return []
    scores, asked_for = zip(*in_review, strict=True)
    ahead = rules.going_ahead(scores, sum(asked_for), [score for _, score in waiting])
    return [item_hash for item_hash, _ in waiting[:ahead]]


def next_in_line(db: Db, most: int) -> list[NextInLine]:
    """The best of the stories that wait for room."""
    return db.all(
        NextInLine,
        f"""SELECT item_hash, title, {_SCORE}, count(*) OVER () AS total FROM items
            WHERE status = 'new' AND {DRAFTABLE} AND compared_at IS NOT NULL AND NOT {PUT_OFF} AND NOT {REQUESTED}
            ORDER BY duplicate_of IS NOT NULL, score DESC, item_hash LIMIT %s""",
        [most],
    )


def drafting_wanted(db: Db, rules: ReviewRules, zone: tzinfo) -> bool:
    """Whether a run could draft something new now, or check an edit."""
    if any_waiting(db):
        return True
    if db.first(bool, "SELECT true FROM drafting_pause WHERE until > now()"):
        return False
    query = f"""SELECT EXISTS (
        SELECT FROM items WHERE status = 'new' AND {DRAFTABLE} AND (%s AND NOT {PUT_OFF} OR {REQUESTED}))"""
    return db.one(bool, query, [capacity(db, rules, zone).stories > 0])


def lease_next(
    db: Db,
    run: Run,
    lease: str,
    rules: ReviewRules,
    zone: tzinfo,
    tried: list[str],
    only_requested: bool,
    most: int | None = None,
) -> list[Item]:
    """Reserve room in the review queue, best first.

    When it is full, what an editor asked for still goes ahead, and so does a story that is clearly better.
    """
    with db.transaction():
        lock_transaction(db, "review room")
        free = 0 if only_requested else capacity(db, rules, zone).stories
        ahead = [] if only_requested or free > 0 else _going_ahead(db, run, rules, zone, tried)
        if run.shares > 1:
            free = min(free, SHARED_LEASE)
        chosen = db.all(
            str,
            f"""WITH waiting AS (
                    SELECT item_hash, {REQUESTED} AS requested, status, duplicate_of,
                           (SELECT score FROM scores s WHERE %(room)s > 0 AND s.item_hash = items.item_hash)
                    FROM items WHERE {_IN_LINE}),
                ranked AS (
                    SELECT item_hash, requested, row_number() OVER (
                        ORDER BY requested DESC, status = 'failed', duplicate_of IS NOT NULL, score DESC) AS place
                    FROM waiting)
                SELECT item_hash FROM ranked
                WHERE requested OR place <= %(room)s OR item_hash = ANY(%(ahead)s::text[]) ORDER BY place""",
            {**run.params, "room": free, "ahead": ahead, "tried": tried},
        )
        return items.lease_items(db, chosen[:most], lease)


def count_waiting(db: Db, run: Run) -> tuple[int, int]:
    """The run's undrafted items: those that wait for room, and those that are left to a later poll."""
    counts = f"count(*) FILTER (WHERE NOT {PUT_OFF}), count(*) FILTER (WHERE {PUT_OFF})"
    return db.one(tuple[int, int], f"SELECT {counts} FROM items WHERE {LEFT_WAITING}", run.params)
