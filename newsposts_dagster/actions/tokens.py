"""Making and revoking tokens for the HTTP API."""

from collections.abc import Collection

from newsposts_dagster.actions.access import Actor, Permission, action
from newsposts_dagster.actions.item_state import checked_note
from newsposts_dagster.config import Config
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.token_scopes import TokenScope
from newsposts_dagster.store.api_tokens import Token, add_token, delete_token, id_of


@action(Permission.READ, "token")
def make_token(
    db: Db,
    config: Config,
    actor: Actor,
    scopes: Collection[TokenScope],
    note: str | None = None,
    *,
    this_newsroom_only: bool = False,
) -> str:
    """A token that acts as this editor. It cannot be shown again."""
    return add_token(db, actor.name, scopes, config.newsroom if this_newsroom_only else None, checked_note(note))


@action(Permission.OPERATE)
def revoke_token(db: Db, config: Config, actor: Actor, id_or_token: str) -> Token:
    if not (revoked := delete_token(db, id_of(id_or_token))):
        raise Refused("there is no such token; newsposts tokens lists them")  # the log must not gain a mistyped one
    return revoked
