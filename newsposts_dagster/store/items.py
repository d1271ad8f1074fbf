"""Items: the row, and every change of its status. `item_intake` adds items, and `item_reasons` lists the reasons.

    From                      To                    By
    ------------------------  --------------------  ----------------------------------------------------------------
    (first seen)              new, baseline,        item_intake.add_claimed
                              filtered, stale
    (added by a person)       new                   item_intake.add_by_hand, then request_draft
    new, stale, baseline,     new, stale, filtered  item_intake.update_from_sources: a later entry passes a filter,
    filtered                                        fails one, or has another date
    new                       filtered              filter_irrelevant, fold
    filtered (folded)         new                   unfold_orphans, unfold
    new, failed               filtered              filter_leased: no channel takes it, or it got no article
    new, failed               new                   put_off
    new, failed               failed                fail_draft, set_aside
    new, failed               stale                 expire_undrafted
    never drafted             filtered              merge: it is the same story as another item
    any                       pending_approval      trigger open_review: a revision is added
    pending_approval          stale                 expire_unasked
    pending_approval          approved, rejected,   trigger take_decision: a decision is added
                              timed_out
    decided                   approved, published,  trigger spread_news: one of its posts changes state
                              stale
    any                       new                   request_draft: an editor redrafts, reopens or submits it
    never sent                filtered              item_intake.mark_imported
    in flight                 filtered              items_after_restore(), trigger hold_back: it predates a restore

"In flight" is new, failed or pending_approval. Triggers adjust these moves, whoever makes them:

    never_offered       refuses to put an imported, merged or unresolved item in flight
    keep_standing       an item whose posts are live or on their way keeps their status, however a later draft ends
    take_source_update  an item that becomes new takes the corrections that its source made after it was drafted
    follow_fold         an item that stops being filtered is no longer folded
    never_stale         a clip does not age
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Literal

from psycopg.abc import Params

from newsposts_dagster.core.clock import spell
from newsposts_dagster.core.database import IN_RUN, Db, Run, lock_key
from newsposts_dagster.store.item_reasons import ItemStatus, Reason, ReasonCode

# Only a story is news from a source. An article here is one that a person wrote; `follow_ups.py` has the last two.
ItemKind = Literal["story", "article", "clip", "composed", "again", "replacement"]

MOST_DRAFT_FAILURES = 3

# Conditions on a row of `items`. A lease lasts as long as its worker holds the advisory lock that it names.
LEASED = f"(leased_by IS NOT NULL AND NOT pg_try_advisory_xact_lock_shared({lock_key('leased_by')}))"
EVER_REQUESTED = "EXISTS (SELECT FROM draft_requests q WHERE q.item_hash = items.item_hash)"
REQUESTED = "EXISTS (SELECT FROM draft_requests q WHERE q.item_hash = items.item_hash AND q.revision_id IS NULL)"
UNDRAFTED = "status IN ('new', 'failed')"
DRAFTABLE = f"{UNDRAFTED} AND draft_failures < {MOST_DRAFT_FAILURES} AND NOT {LEASED}"
PUT_OFF = f"(reason_code IS NOT DISTINCT FROM '{ReasonCode.LATER_POLL}')"  # no run is launched for such an item
LEFT_WAITING = f"status = 'new' AND {DRAFTABLE} AND {IN_RUN} AND compared_at IS NOT NULL"

_SET_REASON = "status = %(status)s::item_status, reason_code = %(code)s, reason = %(reason)s"


@dataclass(frozen=True)
class Item:
    """A row of `items`. sql/002_ingest.sql describes the columns."""

    item_hash: str
    kind: ItemKind
    canonical_url: str
    link: str
    title: str
    summary: str
    source: str
    published_at: datetime | None
    first_seen_at: datetime
    fresh_from: datetime
    partition_key: str
    run_id: str
    status: ItemStatus
    reason_code: ReasonCode | None
    reason: str | None
    event: str | None
    duplicate_of: str | None
    duplicate_reason: str | None
    folded_into: str | None
    same_as: str | None
    unresolved: bool
    imported_at: datetime | None
    source_update: dict[str, str] | None
    source_version: int
    failed_at: datetime | None
    leased_by: str | None
    revision_id: int | None

    def __post_init__(self) -> None:
        object.__setattr__(self, "reason_code", self.reason_code and ReasonCode(self.reason_code))

    @property
    def short(self) -> str:
        """The start of its hash, by which people name it."""
        return self.item_hash[:8]

    @property
    def has_source(self) -> bool:
        """Whether a drafter would have anything to write from, other than a post that a person wrote."""
        return self.kind != "composed" and (self.kind not in ("again", "replacement") or bool(self.link))


ITEM_COLUMNS = ", ".join(f"items.{field.name}" for field in fields(Item))


def select_items(db: Db, clauses: str, params: Params | None = None) -> list[Item]:
    """`clauses` is what follows `FROM items`."""
    return db.all(Item, f"SELECT {ITEM_COLUMNS} FROM items {clauses}", params)


def load_item(db: Db, item_hash: str, *, lock: bool = False) -> Item:
    """To lock its posts too, lock them first, as the dispatcher does."""
    (item,) = select_items(db, f"WHERE item_hash = %s {'FOR NO KEY UPDATE' if lock else ''}", [item_hash])
    return item


def _move(db: Db, reason: Reason, where: str, also: Sequence[str] = (), **params: object) -> list[str]:
    """Give the matching items this reason and its status, and make the assignments in `also`. Returns their hashes."""
    query = f"UPDATE items SET {', '.join([_SET_REASON, *also])} WHERE {where} RETURNING item_hash"
    return db.all(str, query, {"status": reason.status, "code": reason.code, "reason": reason.text, **params})


def _unlocked(where: str) -> str:
    """The same condition, less the rows that another worker has locked. A later pass takes those."""
    return f"item_hash IN (SELECT item_hash FROM items WHERE {where} FOR NO KEY UPDATE SKIP LOCKED)"


# Triage


def filter_irrelevant(db: Db, item_hash: str, why: str) -> bool:
    where = f"item_hash = %(item)s AND status = 'new' AND NOT {EVER_REQUESTED}"
    return bool(_move(db, ReasonCode.IRRELEVANT.worded(why=why), where, item=item_hash))


def record_comparisons(db: Db, events: Mapping[str, str], flags: Mapping[str, tuple[str, str]]) -> None:
    """By item, its event, and the item that it may repeat and why. Drafting takes an item only after this."""
    db.cursor().executemany(
        """UPDATE items SET compared_at = now(), event = %s, duplicate_of = %s, duplicate_reason = %s
           WHERE item_hash = %s""",
        [(events[item_hash], *flags.get(item_hash, (None, None)), item_hash) for item_hash in sorted(events)],
    )


def flag_duplicate(db: Db, item_hash: str, earlier: str, why: str) -> None:
    """An item keeps its first flag."""
    db.execute("SELECT flag_duplicate(%s, %s, %s)", [item_hash, earlier, why])


def fold(db: Db, item_hash: str, host: str) -> None:
    """It is listed in the host's review, and not drafted."""
    reason = ReasonCode.FOLDED.worded(host=host[:8], item=item_hash[:8])
    _move(db, reason, "item_hash = %(item)s", ["folded_into = %(host)s"], item=item_hash, host=host)


def unfold_orphans(db: Db) -> int:
    """Put a folded item back in line if its host will get no review."""
    orphans = """item_hash IN (
        SELECT item.item_hash FROM items item, LATERAL (
            SELECT FROM items host WHERE host.item_hash = item.folded_into
               AND (status IN ('stale', 'filtered') OR status = 'failed' AND draft_failures > 0) LIMIT 1) lost
        WHERE item.folded_into IS NOT NULL AND item.compared_at > now() - interval '14 days'
        FOR NO KEY UPDATE OF item SKIP LOCKED)"""
    return len(_move(db, ReasonCode.UNFOLDED.worded(), orphans))


def unfold(db: Db, item_hash: str) -> None:
    _move(db, ReasonCode.UNFOLDED.worded(), "item_hash = %(item)s AND folded_into IS NOT NULL", item=item_hash)


# Drafting


def lease_items(db: Db, hashes: Sequence[str], lease: str) -> list[Item]:
    """Those that still wait for a draft, in the order given. `lease` names an advisory lock that the worker holds."""
    query = (
        f"UPDATE items SET leased_by = %s WHERE item_hash = ANY(%s::text[]) AND {UNDRAFTED} RETURNING {ITEM_COLUMNS}"
    )
    leased = {item.item_hash: item for item in db.all(Item, query, [lease, list(hashes)])}
    return [leased[item_hash] for item_hash in hashes if item_hash in leased]


def end_lease(db: Db, lease: str) -> None:
    db.execute("UPDATE items SET leased_by = NULL WHERE leased_by = %s", [lease])


def filter_leased(db: Db, item_hash: str, lease: str, reason: Reason) -> bool:
    """For NO_CHANNEL and NO_ARTICLE. False if the lease was lost meanwhile."""
    where = "item_hash = %(item)s AND leased_by = %(lease)s"
    return bool(_move(db, reason, where, ["leased_by = NULL"], item=item_hash, lease=lease))


def merge(db: Db, item_hash: str, kept: str) -> None:
    """The two are one story. The item's entries go to `kept`, and its keys lead there."""
    db.execute("SELECT merge_item(%s, %s, %s)", [item_hash, kept, ReasonCode.SAME_STORY.worded(kept=kept[:8]).text])
    unflag = "UPDATE items SET duplicate_of = NULL, duplicate_reason = NULL WHERE item_hash = %s AND duplicate_of = %s"
    db.execute(unflag, [kept, item_hash])


def put_off(db: Db, item_hash: str, reason: Reason) -> None:
    """Give a leased item back, for LATER_POLL."""
    _move(db, reason, f"item_hash = %(item)s AND {UNDRAFTED}", ["leased_by = NULL"], item=item_hash)


def explain_wait(db: Db, run: Run, reason: Reason) -> None:
    """Say why the run leaves items undrafted: NO_ROOM, DRAFTING_PAUSED or LATER_POLL.

    What an editor asked for is never left to a later poll, and what has been left to one keeps that reason.
    """
    exempt = REQUESTED if reason.code is ReasonCode.LATER_POLL else PUT_OFF
    where = _unlocked(f"{LEFT_WAITING} AND NOT {exempt} AND reason IS DISTINCT FROM %(reason)s")
    query = f"UPDATE items SET reason_code = %(code)s, reason = %(reason)s WHERE {where}"
    db.execute(query, {**run.params, "code": reason.code, "reason": reason.text})


def fail_draft(db: Db, item_hash: str, error: str, *, own_fault: bool, suspect: bool) -> bool:
    """Returns whether it has now been given up.

    A failure counts if it is the item's own fault, or if the item is `suspect` and the model has answered for others
    since it last failed.
    """
    counted = """draft_failures = draft_failures + (%(own_fault)s OR %(suspect)s AND EXISTS (
        SELECT FROM model_calls m WHERE called_at > failed_at AND m.item_hash <> items.item_hash))::int"""
    also, where = [counted, "failed_at = now()", "leased_by = NULL"], f"item_hash = %(item)s AND {UNDRAFTED}"
    with db.transaction():
        reason = ReasonCode.DRAFT_FAILED.worded(error=error)
        if not _move(db, reason, where, also, item=item_hash, own_fault=own_fault, suspect=suspect):
            return False
        tries = db.one(int, "SELECT draft_failures FROM items WHERE item_hash = %s", [item_hash])
        if tries >= MOST_DRAFT_FAILURES:
            _move(db, ReasonCode.GAVE_UP.worded(tries=tries, error=error), where, item=item_hash)
    return tries >= MOST_DRAFT_FAILURES


def set_aside(db: Db, item_hash: str, why: str) -> bool:
    """Give up an item that kills its runs, like one whose drafts keep failing."""
    also = [f"draft_failures = {MOST_DRAFT_FAILURES}", "failed_at = now()", "leased_by = NULL"]
    reason = ReasonCode.SET_ASIDE.worded(why=why, item=item_hash[:8])
    return bool(_move(db, reason, f"item_hash = %(item)s AND {UNDRAFTED}", also, item=item_hash))


def expire_undrafted(db: Db, run: Run, max_age: timedelta) -> int:
    """Each keeps, in brackets, the reason that it was waiting for."""
    reason = ReasonCode.OLD_BEFORE_DRAFT.worded(max_age=spell(max_age))
    return db.execute(
        f"""UPDATE items SET status = 'stale', reason_code = %(code)s,
                             reason = concat(%(reason)s::text, ' (', reason, ')')
            WHERE {_unlocked(f"{UNDRAFTED} AND NOT {LEASED} AND {IN_RUN} AND fresh_from < now() - %(max_age)s")}""",
        {**run.params, "max_age": max_age, "code": reason.code, "reason": reason.text},
    ).rowcount


def answer_draft_requests(db: Db, item_hash: str, revision_id: int) -> None:
    query = "UPDATE draft_requests SET revision_id = %s WHERE item_hash = %s AND revision_id IS NULL"
    db.execute(query, [revision_id, item_hash])


def requested_note(db: Db, item_hash: str) -> str | None:
    """What the editor who last asked for a draft wants changed."""
    query = "SELECT note FROM draft_requests WHERE item_hash = %s AND revision_id IS NULL ORDER BY id DESC LIMIT 1"
    return db.first(str, query, [item_hash])


# Review


def expire_unasked(db: Db, max_age: timedelta) -> None:
    """An item that grew old before any editor could be asked about it loses its review."""
    unasked = """item_hash IN (
        SELECT i.item_hash FROM reviews r JOIN items i USING (revision_id)
        WHERE r.closed_at IS NULL AND r.asked_at IS NULL AND i.fresh_from < now() - %(max_age)s
          AND i.status = 'pending_approval'
        FOR NO KEY UPDATE OF i SKIP LOCKED)"""
    with db.transaction():
        stale = _move(db, ReasonCode.OLD_BEFORE_REVIEW.worded(max_age=spell(max_age)), unasked, max_age=max_age)
        close_reviews(db, stale, "stale")


def close_reviews(db: Db, hashes: Collection[str], how: Literal["replaced", "stale", "imported"]) -> None:
    db.execute("SELECT close_review(item, %s) FROM unnest(%s::text[]) AS item", [how, list(hashes)])


# What an editor does. The caller holds the item's lock.


def request_draft(
    db: Db, item_hash: str, editor: str, note: str | None = None, *, why: ReasonCode = ReasonCode.REDRAFT
) -> None:
    """Close any open review. The draft is made even when the review queue is full."""
    also = ["draft_failures = 0", "failed_at = NULL", "leased_by = NULL"]
    _move(db, why.worded(editor=editor), "item_hash = %(item)s", also, item=item_hash)
    close_reviews(db, [item_hash], "replaced")
    db.execute("INSERT INTO draft_requests (item_hash, editor, note) VALUES (%s, %s, %s)", [item_hash, editor, note])


def waive_age(db: Db, item_hash: str) -> None:
    """Its age counts from now."""
    db.execute("UPDATE items SET fresh_from = now() WHERE item_hash = %s", [item_hash])


def retitle_clip(db: Db, item_hash: str, title: str) -> None:
    db.execute("UPDATE items SET title = %s WHERE item_hash = %s", [title, item_hash])
