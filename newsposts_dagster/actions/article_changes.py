"""An editor's answer to a change in a posted story's article, when it is neither a correction nor a retraction."""

from newsposts_dagster.actions.access import Actor, Permission, action
from newsposts_dagster.actions.item_state import locked
from newsposts_dagster.actions.receipts import Done, Receipt
from newsposts_dagster.config import Config
from newsposts_dagster.core.database import Db
from newsposts_dagster.store import article_watch


@action(Permission.APPROVE, "leave posts as they are")
def leave_posts(db: Db, config: Config, actor: Actor, item_hash: str, seen: int) -> Receipt:
    """`seen` is the latest change that the editor had in view."""
    with locked(db, item_hash):
        was_open = article_watch.dismiss(db, item_hash, actor.name, seen)
    return Receipt(Done.LEFT_AS_POSTED if was_open else Done.CHANGE_ANSWERED, {"editor": actor.name})
