"""MOVING: `set_paused` goes to actions/, and the rest is in store/holds.py."""

from collections.abc import Collection

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.store import pauses
from newsposts_dagster.store.accounts import on_same_account
from newsposts_dagster.store.holds import hold, retry_held_now

__all__ = ["hold", "retry_held_now", "set_paused", "set_paused_among"]


def set_paused(db: Db, settings: ChannelSettings, name: str | None, paused: bool, by: str | None = None) -> str:
    return set_paused_among(db, settings.channels, name, paused, by)


def set_paused_among(db: Db, names: Collection[str], name: str | None, paused: bool, by: str | None = None) -> str:
    """One channel, or with no name all of them. Returns what to tell the editor `by`."""
    if name is None and paused:
        pauses.pause_all(db, by)
        return "Paused every channel."
    if name is None:
        pauses.resume_all(db, names, by)
        if standing := ", ".join(f"{each} ({pause.words})" for each, pause in pauses.pauses(db, names).items()):
            return f"Resumed every channel except {standing}. A channel's own pause is lifted separately."
        return "Resumed every channel."
    if name not in names:
        raise Refused(f'there is no channel "{name}"; {suggest(name, names)}')
    if paused:
        pauses.pause_account(db, name, by)
    else:
        pauses.resume_account(db, names, name)
    others = ", ".join(other for other in on_same_account(db, name) if other != name and other in names)
    return f"{'Paused' if paused else 'Resumed'} {name}{others and f', and {others} on the same account'}."
