"""What every editor's action checks first: who asks, and whether the revision is still open."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import psycopg

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import explain
from newsposts_dagster.review.settings import ReviewSettings


@dataclass(frozen=True)
class Actor:
    door: str
    who: str  # an editor's name; at the Slack door, a member id


class TooLate(Refused):
    """The deadline passed before this was seen."""


@dataclass(frozen=True)
class Access:
    editor: str
    item: Any  # the locked row of `items`, with its current review's `deadline`, `closed_as` and `decided`

    def require_open(self, revision_id: int | None = None) -> int:
        """The current revision, if it can still be decided and is the one that the editor saw."""
        item, short = self.item, self.item.item_hash[:8]
        if item.revision_id is None:
            raise Refused(f"{short} has no draft: it is {item.status} ({item.reason})")
        newer = revision_id not in (None, item.revision_id)
        if item.decided:
            replaced = " that draft was replaced, and" if newer else ""
            raise Refused(f"{short} is not waiting for a decision:{replaced} it was {item.decided}")
        if newer or item.closed_as == "replaced":
            raise Refused(
                f"that draft of {short} has been replaced; read the newer one with newsposts review show {short}"
            )
        if item.closed_as == "timed_out" or (item.closed_as is None and item.deadline and item.deadline < now()):
            raise TooLate(f"the deadline for {short} has passed; run newsposts review reopen {short}")
        if item.closed_as:
            raise Refused(f"{short} is not waiting for a decision: it is {item.status} ({item.reason})")
        return int(item.revision_id)


def editor_name(settings: ReviewSettings, actor: Actor) -> str:
    if actor.door != "slack":
        settings.require_editor(actor.who)
        return actor.who
    for editor in settings.editors:
        if editor.slack == actor.who:
            return editor.name
    raise Refused(f"Slack member {actor.who} is not an editor; add their id under `editors` to allow them")


def log_refusal(
    db: Db, actor: Actor, action: str, item_hash: str | None, refusal: Refused, revision_id: int | None = None
) -> None:
    db.execute(
        "INSERT INTO refusals (item_hash, revision_id, who, door, action, reason) VALUES (%s, %s, %s, %s, %s, %s)",
        [item_hash, revision_id, explain(actor.who), actor.door, action, explain(refusal, 1000)],
    )


@contextmanager
def acting(
    db: Db, settings: ReviewSettings, actor: Actor, action: str, item_hash: str, revision_id: int | None = None
) -> Iterator[Access]:
    """One transaction with the item and its posts locked. A refusal undoes it, and is logged."""
    try:
        editor = editor_name(settings, actor)
        with db.transaction():
            # Posts before their item, which is the order in which the dispatcher's writes lock them.
            db.execute("SELECT FROM publish_log WHERE item_hash = %s ORDER BY id FOR NO KEY UPDATE", [item_hash])
            db.execute("SELECT FROM items WHERE item_hash = %s FOR NO KEY UPDATE", [item_hash])
            # A second statement, so that it sees what the previous holder of the lock committed.
            item = db.execute(
                """SELECT i.*, r.deadline, r.closed_as,
                          d.verdict || ' by ' || d.editor || coalesce(' (' || d.note || ')', '') AS decided
                   FROM items i LEFT JOIN reviews r USING (revision_id)
                   LEFT JOIN decisions d ON d.revision_id = i.revision_id AND i.status NOT IN ('new', 'failed')
                   WHERE i.item_hash = %s""",
                [item_hash],
            ).fetchone()
            yield Access(editor, item)
    except (Refused, psycopg.errors.CheckViolation) as error:
        refusal = error if isinstance(error, Refused) else Refused(error.diag.message_primary)
        log_refusal(db, actor, action, item_hash, refusal, revision_id)
        raise refusal from None
