"""Each source's secret URL. It stays with the source through a new name or a new address."""

import re
import secrets
from typing import NamedTuple

from newsposts_dagster.core.database import Db, lock_transaction
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.ingest.push.pings import ping
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.sources.base import Source

HOOKS_PATH = "/hooks"
TOKEN_BYTES = 24


class _Hook(NamedTuple):
    token: str
    name: str
    address: str


def new_token() -> str:
    return secrets.token_hex(TOKEN_BYTES)


def is_token(text: str) -> bool:
    return bool(re.fullmatch(f"[0-9a-f]{{{2 * TOKEN_BYTES}}}", text))


def _stored(db: Db) -> list[_Hook]:
    return db.all(_Hook, "SELECT token, name, address FROM source_hooks ORDER BY name")


def _owners(hooks: list[_Hook], settings: IngestSettings) -> dict[str, Source]:
    """By token. As with its history, a source is known first by its address, and then by its name."""
    owners: dict[str, Source] = {}
    free = settings.named_sources
    for hook in hooks:
        if hook.name in free and free[hook.name].address_digest == hook.address:
            owners[hook.token] = free.pop(hook.name)
    if len(owners) < len(hooks):
        at_address = {source.address_digest: name for name, source in free.items()}
        for hook in hooks:
            if hook.token not in owners and hook.address in at_address:
                owners[hook.token] = free.pop(at_address.pop(hook.address))
        owners |= {hook.token: free[hook.name] for hook in hooks if hook.token not in owners and hook.name in free}
    return owners


def hook_owners(db: Db, settings: IngestSettings) -> dict[str, Source]:
    """The configured sources that have a hook, by its token."""
    return _owners(hooks, settings) if (hooks := _stored(db)) else {}


def ping_hook(db: Db, settings: IngestSettings, token: str) -> bool:
    """Whether the token is that of a configured source."""
    if source := hook_owners(db, settings).get(token):
        ping(db, source.address_digest)
    return source is not None


def follow_sources(db: Db, settings: IngestSettings) -> None:
    """Records each hook's present name and address. That of a source which has left is kept, in case it returns."""
    hooks = _stored(db)
    owners = _owners(hooks, settings) if hooks else {}
    if moved := list({_Hook(token, each.label, each.address_digest) for token, each in owners.items()} - set(hooks)):
        with db.transaction():
            lock_transaction(db, "source hooks")
            db.execute("SET CONSTRAINTS source_hooks_name_key DEFERRED")
            for token, name, address in moved:
                db.execute("DELETE FROM source_hooks WHERE name = %s AND token <> ALL(%s::text[])", [name, [*owners]])
                db.execute("UPDATE source_hooks SET name = %s, address = %s WHERE token = %s", [name, address, token])


def rename_hook(db: Db, old: str, new: str) -> None:
    """For `rename source`, where the address may change along with the name."""
    names = {"old": old, "new": new}
    with db.transaction():
        lock_transaction(db, "source hooks")
        if db.execute("SELECT FROM source_hooks WHERE name = %(old)s", names).rowcount:
            db.execute("DELETE FROM source_hooks WHERE name = %(new)s", names)
            db.execute("UPDATE source_hooks SET name = %(new)s WHERE name = %(old)s", names)


def hook_path(db: Db, settings: IngestSettings, name: str, *, replace: bool = False) -> str:
    """On the desk. It is made when first asked for, and with `replace` the one before stops working."""
    if (source := settings.named_sources.get(name)) is None:
        raise Refused(f'no source is named "{name}"; {suggest(name, settings.named_sources)}')
    with db.transaction():
        lock_transaction(db, "source hooks")
        follow_sources(db, settings)
        token = next((token for token, owner in hook_owners(db, settings).items() if owner.label == name), None)
        if replace or not token:
            db.execute("DELETE FROM source_hooks WHERE name = %s", [name])
            token = new_token()
            db.execute("INSERT INTO source_hooks VALUES (%s, %s, %s)", [token, name, source.address_digest])
    return f"{HOOKS_PATH}/{token}"
