"""What is wrong with the files that hold a home's secrets."""

import shlex
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from newsposts_dagster.config import ENV_FILE, variables
from newsposts_dagster.core.database import Db, Store
from newsposts_dagster.core.secret_key import KEY_FILE, cipher, fingerprint, has_key
from newsposts_dagster.reports.problems import Code, Problem
from newsposts_dagster.runtime.home import SECRET_KEY, Home


def file_problems(db: Db, home: Home) -> Iterator[Problem]:
    for path in (home.path / ENV_FILE, home.store.folder / KEY_FILE):
        with suppress(FileNotFoundError):
            if (found := path.stat()).st_size and found.st_mode & (stat.S_IROTH | stat.S_IWOTH):
                summary = f"{path.name} holds secrets, and is open to every user of this machine."
                yield Problem(Code.FILE_EXPOSED, path.name, summary, f"Run chmod 600 {shlex.quote(str(path))}")
    store = replace(home.store, secret_key=variables(home.path).get(SECRET_KEY) or home.store.secret_key)
    losses, steps = [], []
    started_with = db.first(str, "SELECT key_fingerprint FROM automation")
    if started_with and not (has_key(store) and fingerprint(store, db) == started_with):
        losses.append("new sign-in links do not work")
        steps.append("restart newsposts up")
    if locked_out := _unreadable_tokens(db, store, home.config.channels):
        losses.append(f"the stored tokens of {', '.join(locked_out)} cannot be read")
        steps += [f"run newsposts connect {name}" for name in locked_out]
    if losses:
        name = SECRET_KEY if store.secret_key else f"data/{KEY_FILE}"
        summary = f"{name} {'has changed' if has_key(store) else 'is missing'}, so {' and '.join(losses)}."
        yield Problem(Code.SECRET_KEY, name, summary, f"Put the earlier key back, or {' and '.join(steps)}.")


def _unreadable_tokens(db: Db, store: Store, channels: Collection[str]) -> list[str]:
    query = "SELECT channel, sealed FROM credentials WHERE channel = ANY(%s::text[]) ORDER BY channel"
    rows = db.all(tuple[str, bytes], query, [list(channels)])
    return [channel for channel, sealed in rows if not (has_key(store) and _can_decrypt(db, store, sealed))]


def _can_decrypt(db: Db, store: Store, sealed: bytes) -> bool:
    from cryptography.fernet import InvalidToken

    try:
        cipher(store, db, "credentials").decrypt(sealed)
    except InvalidToken:
        return False
    return True
