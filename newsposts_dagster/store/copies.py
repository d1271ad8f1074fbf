"""Notices a database that is a copy, or has gone back in time, and holds it until a person says which it is.

The hold is on every newsroom. It changes nothing else, so a home that was only moved loses nothing by it.
"""

from datetime import timedelta
from typing import Literal
from uuid import UUID

from newsposts_dagster.core.database import Db, Store, advisory_lock, in_every_newsroom
from newsposts_dagster.store.alerts import AlertCode, open_alerts, raise_alert
from newsposts_dagster.store.reviews import extend_deadlines_by_hold
from newsposts_dagster.store.use_marker import UseMarker

Evidence = Literal["elsewhere", "unknown_post", "earlier_state", "unknown_card"]

PROOFS: tuple[Evidence, ...] = ("earlier_state", "unknown_card")  # a move cannot explain these
HEARTBEAT = timedelta(seconds=30)
DOWNTIME = timedelta(minutes=2)  # without a heartbeat
LOCK_WAIT = 10

_IF_MOVED = "If it was only moved, and no other copy has run or will: newsposts release --moved. Nothing is lost."
_IF_RESTORED = (
    "If it is a copy or an earlier state, stop any other copy for good, then: newsposts release --restored. "
    "That treats it as a restored backup."
)


def lock_hold(db: Db) -> str | None:
    """The evidence for which the database is held, which stays so until the transaction ends."""
    return db.first(str, "SELECT held_for FROM last_use FOR UPDATE")


def hold(db: Db, evidence: Evidence, seen: str) -> None:
    """Hold the database. If it is held already, only one of `PROOFS` replaces the evidence."""
    with db.transaction():
        held_for = lock_hold(db)
        if held_for is None or (evidence in PROOFS and held_for not in PROOFS):
            db.execute("UPDATE last_use SET held_at = coalesce(held_at, now()), held_for = %s", [evidence])
            advice = [_IF_RESTORED] if evidence in PROOFS else [_IF_MOVED, _IF_RESTORED]
            news = f"This database is held as a possible copy or earlier state: {seen}. Nothing is decided or sent."
            in_every_newsroom(db, lambda db: raise_alert(db, AlertCode.DATABASE_HELD, "\n".join([news, *advice])))


def why_held(db: Db) -> str | None:
    return next((alert.message for alert in open_alerts(db, AlertCode.DATABASE_HELD)), None)


def is_held(db: Db) -> bool:
    """Asked before decisions are read and before anything is sent. Each call also serves as the heartbeat."""
    held, elsewhere, silence, restarted = db.one(
        tuple[bool, bool | None, timedelta | None, bool | None],
        """SELECT held_at IS NOT NULL, server <> server_identity(), now() - alive_at,
                  server_start <> pg_postmaster_start_time() FROM last_use""",
    )
    if held:
        return True
    if elsewhere:
        hold(db, "elsewhere", "it was loaded from a dump, or is on another server than before")
        return True
    if silence is None or restarted or silence > HEARTBEAT:
        db.execute(
            """UPDATE last_use
               SET down_from = CASE WHEN %(down)s THEN alive_at ELSE down_from END,
                   down_until = CASE WHEN %(down)s THEN now() ELSE down_until END,
                   server = server_identity(), server_start = pg_postmaster_start_time(), alive_at = now()
               WHERE alive_at IS NULL OR server_start <> pg_postmaster_start_time() OR alive_at < now() - %(beat)s""",
            {"down": silence is not None and (restarted or silence > DOWNTIME), "beat": HEARTBEAT},
        )
    return False


def check(store: Store, db: Db) -> bool:
    """As `is_held`, but first compare the database with the home's files, and count this use in both."""
    with advisory_lock(db, "last use", LOCK_WAIT, whole_home=True) as alone:
        if not alone:  # whoever has the lock is making the same comparison
            return is_held(db)
        with db.transaction():  # the row's lock keeps a release from coming between the comparison and the hold
            home_id, last_folder, uses = db.one(
                tuple[str, str | None, int], "SELECT home_id, folder, uses FROM last_use FOR UPDATE"
            )
            marker = UseMarker.latest(store.folder, home_id)
            here = str(store.folder.resolve())
            folder = f"{here}\n{marker.identity}" if store.embedded else last_folder
            if marker.uses > uses:
                hold(db, "earlier_state", "this home has used a later state of it")
            elif last_folder and last_folder != folder:
                was = last_folder.rpartition("\n")[0]
                hold(
                    db,
                    "elsewhere",
                    "its files were replaced by copies" if was == here else f"it was last used in {was}",
                )
        if is_held(db):
            return True
        # The database first, so that no crash leaves the marker ahead.
        marker.advance(db.one(int, "UPDATE last_use SET uses = uses + 1, folder = %s RETURNING uses", [folder]))
        return False


def accept_move(db: Db) -> None:
    """End the hold: this is the only copy, and it is up to date. Call `settle_here` once it is committed."""
    in_every_newsroom(db, extend_deadlines_by_hold)
    in_every_newsroom(db, lambda db: db.execute("SELECT start_afresh_here()"))


def accept_restore(db: Db) -> None:
    """End the hold: another copy, or a later state of this one, may have posted. Call `settle_here` likewise."""
    in_every_newsroom(db, lambda db: db.execute("SELECT after_restore()"))


def settle_here(store: Store, db: Db) -> None:
    """After a restore or a release: what the home's files say of other states no longer counts."""
    with advisory_lock(db, "last use", LOCK_WAIT, whole_home=True):
        marker = UseMarker.latest(store.folder, db.one(str, "SELECT home_id FROM last_use"))
        marker.remove_others()
        db.execute("UPDATE last_use SET uses = greatest(uses, %s)", [marker.uses])
    check(store, db)


def derived_key(db: Db, *words: str) -> UUID:
    """A key made from these words, which is the same in every copy of this database."""
    return db.one(UUID, "SELECT derived_key(VARIADIC %s::text[])", [list(words)])
