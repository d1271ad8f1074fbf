"""The one function, behind every door, by which an editor settles the posts that a change at their source holds."""

from typing import Literal

from newsposts_dagster.actions.access import Access, Actor, acting
from newsposts_dagster.actions.correct import retract
from newsposts_dagster.actions.draft_request import request_draft
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.source_change import SourceChange, load_changes

Choice = Literal["send", "redraft", "drop"]


def is_held(db: Db, item_hash: str) -> bool:
    return bool(scalar(db, "SELECT true FROM held_for_source WHERE item_hash = %s LIMIT 1", [item_hash]))


def settle_change(
    db: Db,
    settings: ReviewSettings,
    actor: Actor,
    item_hash: str,
    choice: Choice,
    *,
    seen: int | None,
    note: str | None = None,
) -> str:
    """Returns what to tell the editor. `seen` is the version that they had in view, and only that one can be waived."""
    with acting(db, settings, actor, f"{choice} after a source change", item_hash) as access:
        change = load_changes(db, [item_hash]).get(item_hash)
        if not (change and change.held):
            raise Refused("no post of this story is held for a change at its source")
        if choice == "send":
            if seen != change.version:
                raise Refused("its source has a change that you have not been shown; read it, and answer again")
            _waive(db, access, change)
            return f"{access.editor} released {', '.join(change.held)}, which will go out as approved."
        unsent = [name for name in change.held if name not in change.in_doubt]
        if choice == "redraft" and not unsent:
            raise Refused("an earlier send may be live, so its text cannot change; send it or drop it")
        said = _drop(db, settings, actor, change, unsent)
        if choice == "redraft":
            if access.item.fresh_from + settings.max_age < now():  # a chosen time has kept it waiting
                db.execute("UPDATE items SET fresh_from = now() WHERE item_hash = %s", [item_hash])
            request_draft(db, access, note)
            said += " It will be drafted again from the source's new words, and wait for approval."
        return f"{access.editor} {said}"


def _waive(db: Db, access: Access, change: SourceChange) -> None:
    posts = db.execute(
        """INSERT INTO post_actions (post_id, action, editor, detail)
           SELECT id, 'waive', %s, %s FROM held_for_source WHERE item_hash = %s RETURNING post_id""",
        [access.editor, f'although its source now says "{change.new_title}"', change.item_hash],
    ).fetchall()
    query = "UPDATE publish_log SET accepted_versions = accepted_versions || %s::int WHERE id = ANY(%s)"
    db.execute(query, [change.version, [post.post_id for post in posts]])


def _drop(db: Db, settings: ReviewSettings, actor: Actor, change: SourceChange, unsent: list[str]) -> str:
    """Posts that are known to be live stay as they are."""
    receipts = [receipt for name in change.held for receipt in retract(db, settings, actor, change.item_hash, name)]
    doubts = [receipt.message for receipt in receipts if receipt.channel not in unsent]
    return " ".join([f"dropped {', '.join(change.held)}.", *doubts])
