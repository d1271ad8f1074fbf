"""An editor's answer when a change at a story's source holds its unsent posts."""

from typing import Literal

from newsposts_dagster.actions.access import Actor, Permission, action, require_need
from newsposts_dagster.actions.correct import retract
from newsposts_dagster.actions.item_state import checked_note, locked
from newsposts_dagster.actions.receipts import Done, Receipt
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.config import Config
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.review.source_change import load_changes
from newsposts_dagster.store import items, posts

Choice = Literal["send", "redraft", "drop"]


def is_held(db: Db, item_hash: str) -> bool:
    return db.one(bool, "SELECT EXISTS (SELECT FROM held_for_source WHERE item_hash = %s)", [item_hash])


@action(Permission.APPROVE, "answer a source change")
def answer_source_change(
    db: Db,
    config: Config,
    actor: Actor,
    item_hash: str,
    choice: Choice,
    *,
    seen: int | None,
    note: str | None = None,
) -> Receipt:
    """`seen` is the version of the source that the editor had in view. "send" waives only that one."""
    with locked(db, item_hash) as item:
        change = load_changes(db, [item_hash]).get(item_hash)
        if not (change and change.held):
            raise Refusal(RefusalCode.NOT_HELD)
        facts = {"editor": actor.name, "channels": ", ".join(change.held)}
        if choice == "send":
            if seen != change.version:
                raise Refusal(RefusalCode.CHANGE_NOT_SHOWN)
            for post in posts.lock_posts_of(db, item_hash):
                if post.channel in change.held and not post.part:
                    require_need(db, config, actor, post.revision_id, [post.channel], RefusalCode.POST_NEEDS_SENIOR)
            detail = f'although its source now says "{change.new_title}"'
            posts.waive_source_change(db, item_hash, actor.name, actor.role, change.version, detail)
            return Receipt(Done.RELEASED, facts)
        if choice == "redraft" and set(change.held) <= set(change.in_doubt):
            raise Refusal(RefusalCode.MAY_BE_LIVE)
        retracted = {name: retract(db, config, actor, item_hash, name)[0] for name in change.held}
        in_doubt = tuple(retracted[name] for name in change.in_doubt)
        if choice == "drop":
            return Receipt(Done.HELD_DROPPED, facts, in_doubt)
        if item.fresh_from + config.max_age < now():  # a chosen time has kept it waiting
            items.waive_age(db, item_hash)
        items.request_draft(db, item_hash, actor.name, checked_note(note))
        return Receipt(Done.HELD_REDRAFTED, facts, in_doubt)
