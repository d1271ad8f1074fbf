"""The record of who decided what: decisions, refused attempts, and reactions on Slack cards.

Triggers on `decisions` close the review, set the item's status and write an approval's posts in the same statement.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.roles import Role
from newsposts_dagster.core.text import explain
from newsposts_dagster.store.reviews import ReviewRow, select_reviews

Verdict = Literal["approved", "rejected"]


def record_decision(
    db: Db,
    revision_id: int,
    verdict: Verdict,
    *,
    editor: str,
    role: Role | None,
    door: str,
    channels: Sequence[str] = (),
    send_at: datetime | None = None,
    note: str | None = None,
    verified: Sequence[str] = (),
    source_seen: int | None = None,
) -> int:
    """An editor's verdict. The caller holds the item's lock. Returns the decision's id."""
    return db.one(
        int,
        """INSERT INTO decisions (revision_id, item_hash, digest, verdict, editor, role, door, channels, send_at,
                                  note, verified, source_seen)
           SELECT id, item_hash, digest, %s, %s, %s, %s, %s, %s, %s, %s, %s FROM revisions WHERE id = %s
           RETURNING id""",
        [verdict, editor, role, door, list(channels), send_at, note, list(verified), source_seen, revision_id],
    )


def record_silence(db: Db, revision_id: int, lapse_channels: Sequence[str]) -> bool:
    """Nobody decided in time: it lapses on these channels or, with none, times out. False if it is closed already."""
    inserted = db.execute(
        """INSERT INTO decisions (revision_id, item_hash, digest, verdict, channels, door)
           SELECT r.id, r.item_hash, r.digest, %s, %s, 'clock'
           FROM revisions r JOIN reviews v ON v.revision_id = r.id WHERE r.id = %s AND v.closed_at IS NULL""",
        ["lapse" if lapse_channels else "timed_out", list(lapse_channels), revision_id],
    )
    return bool(inserted.rowcount)


def log_refusal(
    db: Db,
    *,
    who: str,
    door: str,
    action: str,
    code: str,
    reason: str,
    item_hash: str | None = None,
    revision_id: int | None = None,
) -> None:
    """`revision_id` is what the actor gave, which may not exist."""
    db.execute(
        """INSERT INTO refusals (item_hash, revision_id, who, door, action, code, reason)
           VALUES (%s, (SELECT id FROM revisions WHERE id = %s), %s, %s, %s, %s, %s)""",
        [item_hash, revision_id, explain(who), door, action, code, explain(reason, 1000)],
    )


def note_reaction(db: Db, revision_id: int, member: str, verdict: Verdict, by_editor: bool) -> bool:
    """Remember a ✅ or ❌ on a Slack card, so that it takes effect once. False if it was known already."""
    query = "INSERT INTO slack_reactions VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING"
    return bool(db.execute(query, [revision_id, member, verdict, by_editor]).rowcount)


def forget_reaction(db: Db, revision_id: int, member: str, verdict: str) -> None:
    """It was removed, so adding it again will count as new."""
    query = "DELETE FROM slack_reactions WHERE revision_id = %s AND member = %s AND verdict = %s"
    db.execute(query, [revision_id, member, verdict])


def known_reactions(db: Db, revision_ids: Sequence[int]) -> dict[int, set[tuple[str, str, bool]]]:
    """For each card: the verdict, the member, and whether they were an editor then."""
    query = "SELECT revision_id, verdict::text, member, by_editor FROM slack_reactions WHERE revision_id = ANY(%s)"
    known: dict[int, set[tuple[str, str, bool]]] = {revision_id: set() for revision_id in revision_ids}
    for revision_id, verdict, member, by_editor in db.all(tuple[int, str, str, bool], query, [list(revision_ids)]):
        known[revision_id].add((verdict, member, by_editor))
    return known


def answerable_cards(db: Db, channel: str, closed_within: timedelta) -> list[ReviewRow]:
    """Slack cards on which a reaction or reply can still count: open, lately closed, or with a post that waits."""
    return select_reviews(
        db,
        """card = 'sent' AND card_channel = %s AND revision_id = ANY (ARRAY(
               SELECT revision_id FROM reviews WHERE closed_at IS NULL
               UNION ALL SELECT revision_id FROM reviews WHERE closed_at > now() - %s
               UNION ALL SELECT v.revision_id FROM publish_log p JOIN reviews v USING (item_hash)
                         WHERE p.state = 'scheduled' AND v.closed_as = 'decided'))
           ORDER BY revision_id""",
        [channel, closed_within],
    )


def verdict_on(db: Db, review: ReviewRow, *, or_on_its_edit: bool) -> str | None:
    """`or_on_its_edit` also takes the verdict on the next revision, if that was edited and approved in one step."""
    return db.first(
        str,
        """SELECT d.verdict::text FROM reviews r JOIN decisions d USING (revision_id)
           WHERE r.item_hash = %(item)s AND (r.revision_id = %(id)s OR %(edit)s AND r.card_wanted AND r.revision_id =
               (SELECT min(revision_id) FROM reviews WHERE item_hash = %(item)s AND revision_id > %(id)s))
           ORDER BY r.revision_id""",
        {"item": review.item_hash, "id": review.revision_id, "edit": or_on_its_edit},
    )
