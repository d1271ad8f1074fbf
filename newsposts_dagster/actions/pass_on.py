"""Handing a draft on to those who may approve it."""

from collections.abc import Mapping

from newsposts_dagster.actions.access import Actor, Permission, action
from newsposts_dagster.actions.item_state import checked_note, locked
from newsposts_dagster.actions.receipts import Done, Receipt
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.actions.revise import edit
from newsposts_dagster.config import Config
from newsposts_dagster.content.post_parts import Edit
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.roles import Role, with_article
from newsposts_dagster.review.needs import mention_in_thread
from newsposts_dagster.store.needs import load_needs, record_needs, record_pass
from newsposts_dagster.store.revisions import load_revision


@action(Permission.WRITE, "pass")
def pass_on(
    db: Db,
    config: Config,
    actor: Actor,
    item_hash: str,
    revision_id: int | None = None,
    note: str | None = None,
    *,
    texts: Mapping[str, str | Edit] | None = None,
    to_senior: bool = False,
) -> Receipt:
    """A writer passes to the editors, and anyone else to the seniors. Changed `texts` are saved with it."""
    assert actor.role
    note, has_seniors = checked_note(note), bool(config.with_role("senior"))
    if to_senior and not has_seniors:
        raise Refusal(RefusalCode.NO_SENIOR)
    to: Role = "senior" if to_senior or (has_seniors and actor.role != "writer") else "editor"
    with locked(db, item_hash) as item:
        revision_id = item.require_open(revision_id)
        drafts = load_revision(db, revision_id).drafts
        given = (texts or {}).items()
        if changed := {name: new for name, new in given if name not in drafts or drafts[name].is_changed_by(new)}:
            revision_id = edit(db, config, actor, item_hash, changed)
        record_needs(db, config.review.senior_for, [revision_id])
        repeat = """SELECT (revision_id, editor, passed_to::text, note) IS NOT DISTINCT FROM (%s, %s, %s, %s::text)
                    FROM passes WHERE item_hash = %s ORDER BY id DESC LIMIT 1"""
        if not db.first(bool, repeat, [revision_id, actor.name, to, note, item_hash]):
            record_pass(db, revision_id, to, editor=actor.name, role=actor.role, door=actor.door, note=note)
            mention_in_thread(db, config, revision_id)
        needed = load_needs(db, [revision_id])[revision_id].role
    return Receipt(Done.PASSED, {"item_hash": item_hash, "needed": with_article(needed)})
