"""What stops a channel: an editor's pause, a dead credential, a rate limit or a changed destination."""

from collections.abc import Collection
from datetime import timedelta

from newsposts_dagster.channels.outcomes import NotWritten
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.core.text import explain
from newsposts_dagster.store import copies
from newsposts_dagster.store.accounts import on_same_account
from newsposts_dagster.store.alerts import clear_alert, raise_alert
from newsposts_dagster.store.pauses import Pause, pause_of_all, pauses

RETRY_UNREACHABLE = timedelta(minutes=1)
RETRY_BROKEN = timedelta(minutes=5)


def is_held(db: Db, name: str, *, eager: bool) -> bool:
    """An eager caller tries a held channel again at once, unless the platform asked its account to wait."""
    query = """SELECT EXISTS (SELECT FROM channels WHERE held_until > now() AND name = ANY(on_same_account(%(name)s))
                                AND (throttled OR name = %(name)s AND NOT %(eager)s))"""
    return copies.is_held(db) or bool(scalar(db, query, {"name": name, "eager": eager}))


def hold(db: Db, name: str, why: NotWritten) -> None:
    """Its posts stay scheduled and spend no attempts."""
    throttled, reason = why.then == "wait", explain(why.reason, 500)
    until = why.until or now() + (RETRY_BROKEN if why.then == "hold" else RETRY_UNREACHABLE)
    with db.transaction():
        db.execute(
            """INSERT INTO channels (name, held, held_until, throttled) VALUES (%s, %s, %s, %s)
               ON CONFLICT (name) DO UPDATE
               SET held = excluded.held, held_until = excluded.held_until, throttled = excluded.throttled""",
            [name, reason, until, throttled],
        )
        if not throttled:
            raise_alert(db, f"channel {name}", f'Channel "{name}" is held: {reason}')


def release(db: Db, name: str) -> None:
    query = "UPDATE channels SET held = NULL, held_until = NULL, throttled = false WHERE name = %s AND held IS NOT NULL"
    with db.transaction():
        if db.execute(query, [name]).rowcount:
            clear_alert(db, f"channel {name}")


def retry_held_now(db: Db) -> None:
    """For when the settings may have been mended."""
    db.execute("UPDATE channels SET held_until = now() WHERE held IS NOT NULL AND NOT throttled")


def set_paused(db: Db, settings: ChannelSettings, name: str | None, paused: bool, by: str | None = None) -> str:
    """One channel, or with no name all of them. Returns what to tell the editor `by`."""
    return set_paused_among(db, settings.channels, name, paused, by)


def set_paused_among(db: Db, names: Collection[str], name: str | None, paused: bool, by: str | None = None) -> str:
    if name is not None and name not in names:
        raise Refused(f'there is no channel "{name}"; {suggest(name, names)}')
    with db.transaction():
        db.execute("SELECT FROM install FOR UPDATE")
        if name is None:
            return _pause_all(db, by) if paused else _resume_all(db, names, by)
        account = on_same_account(db, name)
        if paused:
            add_pause(db, account, Pause(by, now(), of_all=False))
        else:
            if of_all := pause_of_all(db):  # the others stay paused, now each by its own flag
                _end_pause_of_all(db)
                add_pause(db, {*names, *(row.name for row in db.execute("SELECT name FROM channels"))}, of_all)
            _lift(db, "name = ANY(%s::text[])", account)
    others = ", ".join(other for other in account if other != name and other in names)
    return f"{'Paused' if paused else 'Resumed'} {name}{others and f', and {others} on the same account'}."


def add_pause(db: Db, names: Collection[str], pause: Pause) -> None:
    """A channel that has a pause of its own keeps it."""
    db.execute(
        """INSERT INTO channels AS c (name, paused, paused_by, paused_at, paused_with_all)
           SELECT unnest(%s::text[]), true, %s, %s, %s
           ON CONFLICT (name) DO UPDATE
           SET paused = true, paused_by = excluded.paused_by, paused_at = excluded.paused_at,
               paused_with_all = excluded.paused_with_all
           WHERE NOT c.paused OR c.paused_with_all""",
        [sorted(names), pause.by, pause.at, pause.of_all],
    )


def copy_pause(db: Db, origins: Collection[str], names: Collection[str]) -> None:
    """If any of `origins` has a pause of its own, these channels get it too."""
    query = """SELECT paused_by, paused_at, paused_with_all FROM channels WHERE paused AND name = ANY(%s::text[])
               ORDER BY paused_with_all, paused_at LIMIT 1"""
    for row in db.execute(query, [list(origins)]).fetchall():
        add_pause(db, names, Pause(*row))


def _pause_all(db: Db, by: str | None) -> str:
    db.execute("UPDATE install SET paused = true, paused_by = %s, paused_at = now() WHERE NOT paused", [by])
    return "Paused every channel."


def _resume_all(db: Db, names: Collection[str], by: str | None) -> str:
    """It undoes the pause of every channel. Where there is none, it lifts the pauses that this editor set."""
    if not any(pause.of_all for pause in pauses(db, names).values()) and not pause_of_all(db):
        _lift(db, "paused_by IS NOT DISTINCT FROM %s", by)
    _end_pause_of_all(db)
    _lift(db, "paused_with_all")
    if standing := ", ".join(f"{name} ({pause.words})" for name, pause in pauses(db, names).items()):
        return f"Resumed every channel except {standing}. A channel's own pause is lifted separately."
    return "Resumed every channel."


def _end_pause_of_all(db: Db) -> None:
    db.execute("UPDATE install SET paused = false, paused_by = NULL, paused_at = NULL")


def _lift(db: Db, where: str, *params: object) -> None:
    lifted = "paused = false, paused_by = NULL, paused_at = NULL, paused_with_all = false"
    db.execute(f"UPDATE channels SET {lifted} WHERE {where}", params)
    retry_held_now(db)
