"""What stops a channel: an editor's pause, a dead credential, a rate limit or a changed destination."""

from collections.abc import Collection
from datetime import timedelta

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.outcomes import Blocked, NotWritten
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.alerts import clear_alert, raise_alert
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.core.text import explain

RETRY_UNREACHABLE = timedelta(minutes=1)
RETRY_BROKEN = timedelta(minutes=5)


def is_held(db: Db, name: str, *, eager: bool) -> bool:
    """An eager caller tries a held channel again at once, unless the platform asked for the wait."""
    query = "SELECT held_until > now() AND (throttled OR NOT %s) FROM channels WHERE name = %s"
    return bool(scalar(db, query, [eager, name]))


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


def require_pin(db: Db, name: str, channel: Channel, account: str | None = None) -> None:
    """Raise `Blocked` if the channel was first used with another server or account."""
    pin = db.execute("SELECT destination, account FROM channels WHERE name = %s", [name]).fetchone()
    if pin and pin.destination and (pin.destination != channel.destination or account not in (None, pin.account)):
        reason = (
            f"it was first used with {pin.destination} (account {pin.account}), and its settings now name another; "
            "put them back, or give the new destination a new channel name"
        )
        raise Blocked(NotWritten(reason, "hold"))


def pin(db: Db, name: str, channel: Channel, account: str) -> None:
    db.execute(
        """INSERT INTO channels (name, destination, account) VALUES (%s, %s, %s) ON CONFLICT (name) DO UPDATE
           SET destination = excluded.destination, account = excluded.account WHERE channels.destination IS NULL""",
        [name, channel.destination, account],
    )
    require_pin(db, name, channel, account)


def set_paused(db: Db, settings: ChannelSettings, name: str | None, paused: bool) -> None:
    """One channel, or with no name all of them."""
    set_paused_among(db, settings.channels, name, paused)


def set_paused_among(db: Db, names: Collection[str], name: str | None, paused: bool) -> None:
    if name is not None and name not in names:
        raise Refused(f'there is no channel "{name}"; {suggest(name, names)}')
    with db.transaction():
        all_paused = scalar(db, "SELECT paused FROM install FOR UPDATE")
        if name is None:
            db.execute("UPDATE install SET paused = %s", [paused])
            db.execute("UPDATE channels SET paused = false")
        else:
            states = {name: paused}
            if all_paused and not paused:  # the others stay paused, now each by its own flag
                db.execute("UPDATE install SET paused = false")
                states = dict.fromkeys(names, True) | states
            db.cursor().executemany(
                """INSERT INTO channels (name, paused) VALUES (%s, %s)
                   ON CONFLICT (name) DO UPDATE SET paused = excluded.paused""",
                list(states.items()),
            )
        if not paused:
            retry_held_now(db)
