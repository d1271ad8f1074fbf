"""Which items wait for a draft, and leasing them as the review queue has room."""

from datetime import timedelta, tzinfo
from typing import Any, NamedTuple

from newsposts_dagster.core.clock import now, spell
from newsposts_dagster.core.database import IN_RUN, Db, Run, lock_transaction, scalar
from newsposts_dagster.core.text import count
from newsposts_dagster.rules.workload import CLEARLY_BETTER, ReviewRules
from newsposts_dagster.store.crashes import MOST_TRIES

MOST_FAILURES = MOST_TRIES
SHARED_LEASE = 8  # items that a run takes at a time, when others want some too

# A lease lasts as long as its worker holds the advisory lock that it names.
_LEASED = "(leased_by IS NOT NULL AND NOT pg_try_advisory_xact_lock_shared(hashtextextended(leased_by, 0)))"
_REQUESTED = "EXISTS (SELECT FROM draft_requests q WHERE q.item_hash = items.item_hash AND q.revision_id IS NULL)"
_WAITING = f"status IN ('new', 'failed') AND draft_failures < {MOST_FAILURES} AND NOT {_LEASED}"
_LATER = "waiting for a later poll"  # how the reason starts; no run is launched for such a story
_PUT_OFF = f"coalesce(starts_with(reason, '{_LATER}'), false)"
_OPEN = f"in_flight(status) AND (status = 'pending_approval' OR {_LEASED})"
_SCORE = "(SELECT score FROM scores s WHERE s.item_hash = items.item_hash) AS score"
_IN_LINE = f"""{_WAITING} AND {IN_RUN} AND (compared_at IS NOT NULL OR status = 'failed')
               AND (%(live)s OR NOT {_PUT_OFF}) AND item_hash <> ALL(%(tried)s::text[])"""
_LEFT = f"status = 'new' AND {_WAITING} AND {IN_RUN} AND compared_at IS NOT NULL"


class Room(NamedTuple):
    stories: int
    limit: str  # what a story that finds no room is waiting for


def room(db: Db, rules: ReviewRules, zone: tzinfo) -> Room:
    in_queue = Room(rules.max_open - open_cards(db), f"room in the review queue (review.max_open is {rules.max_open})")
    turns = _turns(db, rules, zone)
    return turns if turns and turns.stories <= max(0, in_queue.stories) else in_queue


def open_cards(db: Db) -> int:
    """With those that are being drafted."""
    return int(scalar(db, f"SELECT count(*) FROM items WHERE {_OPEN}"))


def _turns(db: Db, rules: ReviewRules, zone: tzinfo) -> Room | None:
    """The limits that hold however good a story is."""
    if not rules.is_open(zone, now()):
        return Room(0, "the review hours to begin")
    if (quota := rules.quota(zone, now())) is None:
        return None
    today = scalar(db, "SELECT count(*) FROM revisions WHERE created_at >= %s AND NOT asked_for(id)", [quota.since])
    leased = scalar(db, f"SELECT count(*) FROM items WHERE {_OPEN} AND status <> 'pending_approval'")
    return Room(quota.stories - today - leased, f"a turn (review.max_per_day is {rules.max_per_day})")


def _going_ahead(db: Db, run: Run, rules: ReviewRules, zone: tzinfo, tried: list[str]) -> list[str]:
    """Those that are clearly better than what fills the queue, and than any story that they may repeat."""
    turns = _turns(db, rules, zone)
    if (most := min(rules.max_extra, turns.stories) if turns else rules.max_extra) <= 0:
        return []
    waiting = db.execute(
        f"""SELECT * FROM (SELECT item_hash, duplicate_of, {_SCORE} FROM items
                           WHERE {_IN_LINE} AND NOT {_REQUESTED} OFFSET 0) AS waiting  -- so each is scored once
            WHERE duplicate_of IS NULL
               OR score >= %(better)s * (SELECT s.score FROM scores s WHERE s.item_hash = waiting.duplicate_of)
            ORDER BY score DESC LIMIT %(most)s""",
        {**run.params, "tried": tried, "most": most, "better": CLEARLY_BETTER},
    ).fetchall()
    cards = db.execute(
        f"""SELECT {_SCORE}, EXISTS (SELECT FROM draft_requests q WHERE q.item_hash = items.item_hash) AS asked_for
            FROM items WHERE {_OPEN}"""
    ).fetchall()
    if len(cards) < rules.max_open:  # one has just been decided
        return []
    scores, asked_for = [card.score for card in cards], sum(card.asked_for for card in cards)
    return [story.item_hash for story in waiting[: rules.going_ahead(scores, asked_for, [s.score for s in waiting])]]


def next_in_line(db: Db, most: int) -> list[Any]:
    """The first stories that wait for room. Each row's `total` counts them all."""
    return db.execute(
        f"""SELECT item_hash, title, {_SCORE}, count(*) OVER () AS total FROM items
            WHERE status = 'new' AND {_WAITING} AND compared_at IS NOT NULL AND NOT {_PUT_OFF} AND NOT {_REQUESTED}
            ORDER BY duplicate_of IS NOT NULL, score DESC, item_hash LIMIT %s""",
        [most],
    ).fetchall()


def drafting_wanted(db: Db, rules: ReviewRules, zone: tzinfo) -> bool:
    """Whether a run could draft something new now."""
    if scalar(db, "SELECT true FROM drafting_pause WHERE until > now()"):
        return False
    return bool(
        scalar(
            db,
            f"""SELECT true FROM items
                WHERE status = 'new' AND {_WAITING} AND (%s AND NOT {_PUT_OFF} OR {_REQUESTED}) LIMIT 1""",
            [room(db, rules, zone).stories > 0],
        )
    )


def retire_stale(db: Db, run: Run, max_age: timedelta) -> int:
    return db.execute(
        f"""UPDATE items SET status = 'stale', reason = concat(%(reason)s::text, ' (', reason, ')')
            WHERE item_hash IN (
                SELECT item_hash FROM items
                WHERE status IN ('new', 'failed') AND NOT {_LEASED} AND {IN_RUN} AND fresh_from < now() - %(max_age)s
                FOR NO KEY UPDATE SKIP LOCKED)""",
        {**run.params, "max_age": max_age, "reason": f"passed max_age ({spell(max_age)}) before it was drafted"},
    ).rowcount


def lease_items(
    db: Db, run: Run, lease: str, rules: ReviewRules, zone: tzinfo, tried: list[str], only_requested: bool = False
) -> list[Any]:
    """Reserve room in the review queue, best first.

    When it is full, what an editor asked for still goes ahead, and so does a story that is clearly better.
    """
    with db.transaction():
        lock_transaction(db, "review room")
        free = 0 if only_requested else room(db, rules, zone).stories
        ahead = [] if only_requested or free > 0 else _going_ahead(db, run, rules, zone, tried)
        if run.shares > 1:
            free = min(free, SHARED_LEASE)
        return db.execute(
            f"""WITH waiting AS (
                    SELECT item_hash, {_REQUESTED} AS requested, status, duplicate_of,
                           (SELECT score FROM scores s WHERE %(room)s > 0 AND s.item_hash = items.item_hash)
                    FROM items WHERE {_IN_LINE}),
                ranked AS (
                    SELECT item_hash, requested, row_number() OVER (
                        ORDER BY requested DESC, status = 'failed', duplicate_of IS NOT NULL, score DESC) AS place
                    FROM waiting),
                leased AS (
                    UPDATE items SET leased_by = %(lease)s FROM ranked
                    WHERE items.item_hash = ranked.item_hash AND status IN ('new', 'failed')
                      AND (requested OR place <= %(room)s OR items.item_hash = ANY(%(ahead)s::text[]))
                    RETURNING items.*, place, requested)
                SELECT *,
                       (SELECT note FROM draft_requests q WHERE q.item_hash = leased.item_hash
                        AND q.revision_id IS NULL ORDER BY id DESC LIMIT 1) AS note
                FROM leased ORDER BY place""",
            {**run.params, "lease": lease, "room": free, "ahead": ahead, "tried": tried},
        ).fetchall()


def _later(per_poll: int) -> str:
    return f"{_LATER}: each writes at most {count(per_poll, 'article')} (articles.per_poll), and one for an event"


def put_one_off(db: Db, item_hash: str, per_poll: int) -> None:
    db.execute(
        """UPDATE items SET status = 'new', reason = %s, leased_by = NULL
           WHERE item_hash = %s AND status IN ('new', 'failed')""",
        [_later(per_poll), item_hash],
    )


def put_off(db: Db, run: Run, per_poll: int) -> None:
    """Leave all that is still to be drafted to a later poll."""
    _give_reason(db, run, _later(per_poll), f"NOT {_REQUESTED}")


def mark_waiting(db: Db, run: Run, reason: str) -> tuple[int, int]:
    """Give the items that are still to be drafted their reason. Counts them, and those that were put off."""
    _give_reason(db, run, reason, f"NOT {_PUT_OFF}")
    query = f"SELECT count(*) AS every, count(*) FILTER (WHERE {_PUT_OFF}) AS later FROM items WHERE {_LEFT}"
    [left] = db.execute(query, run.params)
    return left.every - left.later, left.later


def _give_reason(db: Db, run: Run, reason: str, which: str) -> None:
    db.execute(
        f"""UPDATE items SET reason = %(reason)s WHERE item_hash IN (
                SELECT item_hash FROM items WHERE {_LEFT} AND {which} AND reason IS DISTINCT FROM %(reason)s
                FOR NO KEY UPDATE SKIP LOCKED)""",
        {**run.params, "reason": reason},
    )
