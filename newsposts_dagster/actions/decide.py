"""The one function behind every door, and the timeout that follows silence."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from newsposts_dagster.actions.access import Actor, acting
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.provenance import verifiable
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.review.lapse import silences
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.store.revisions import load_revision
from newsposts_dagster.store.timetable import NO_SLOT, without_opening

Verdict = Literal["approved", "rejected"]


@dataclass(frozen=True)
class Decision:
    revision_id: int
    editor: str
    approved: dict[str, Draft]


def decide(
    db: Db,
    settings: ReviewSettings,
    actor: Actor,
    item_hash: str,
    verdict: Verdict,
    *,
    revision_id: int | None = None,
    only: Collection[str] = (),
    send_at: datetime | None = None,
    note: str | None = None,
    verified: Collection[str] = (),
    source_seen: int | None = None,
) -> Decision:
    """Record an editor's verdict. The database writes an approval's ledger rows in the same transaction.

    `source_seen` is the version of a changed source that the editor had in view. Any other change holds the posts.
    """
    with acting(db, settings, actor, verdict, item_hash, revision_id) as access:
        revision = load_revision(db, access.require_open(revision_id))
        for name in only:
            if name not in revision.drafts:
                raise Refused(f'there is no draft for "{name}"; {suggest(name, revision.drafts)}')
        approved = {n: d for n, d in revision.drafts.items() if verdict == "approved" and (n in only or not only)}
        expires_at = access.item.fresh_from + settings.max_age
        skipped = [] if send_at else without_opening(db, settings, item_hash, approved, expires_at)
        approved = {name: draft for name, draft in approved.items() if name not in skipped}
        if skipped and not approved:
            raise Refused(
                f"{item_hash[:8]} passes max_age before {', '.join(skipped)} could post it; "
                "choose a time (--at now), or reopen the story"
            )
        if skipped:
            note = "; ".join(filter(None, (note, f"skipped {', '.join(skipped)}: {NO_SLOT}")))
        db.execute(
            """INSERT INTO decisions (revision_id, item_hash, digest, verdict, editor, door, channels, send_at, note,
                                      verified, source_seen)
               VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s)""",
            [
                *(revision.id, item_hash, revision.digest, verdict, access.editor, actor.door, list(approved)),
                *(send_at and max(send_at, now()), note, _ticked(approved, verified), source_seen),
            ],
        )
    return Decision(revision.id, access.editor, approved)


def _ticked(approved: dict[str, Draft], verified: Collection[str]) -> list[str]:
    fields = verifiable(approved.values())
    for name in verified:
        if not fields:
            raise Refused("no article is being approved, so no field can be marked as verified")
        if name not in fields:
            raise Refused(f'the article has no field "{name}" to verify; {suggest(name, fields)}')
    return [name for name in fields if name in verified]


def time_out(db: Db, settings: ReviewSettings, item_hash: str | None = None) -> int:
    """Close the reviews whose deadline has passed. One that would lapse stays open until the silence is certain."""
    overdue = db.execute(
        """SELECT revision_id, item_hash FROM reviews
           WHERE closed_at IS NULL AND deadline < now() AND item_hash = coalesce(%s, item_hash)""",
        [item_hash],
    )
    closed = 0
    for review in overdue.fetchall():
        with db.transaction():
            db.execute("SELECT FROM items WHERE item_hash = %s FOR NO KEY UPDATE", [review.item_hash])
            silence = silences(db, [review.revision_id]).get(review.revision_id)
            lapse = silence.lapse(settings) if silence else None
            if lapse and silence and not silence.certain:
                continue
            closed += db.execute(
                """INSERT INTO decisions (revision_id, item_hash, digest, verdict, channels, door)
                   SELECT r.id, r.item_hash, r.digest, %s, %s, 'clock'
                   FROM revisions r JOIN reviews v ON v.revision_id = r.id WHERE r.id = %s AND v.closed_at IS NULL""",
                ["lapse" if lapse else "timed_out", lapse.channels if lapse else [], review.revision_id],
            ).rowcount
    return closed
