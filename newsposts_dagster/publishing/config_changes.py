"""Notices channels that join the config or leave it, and tells which of them only changed their name."""

from dataclasses import dataclass

from newsposts_dagster.channels.private_accounts import shown_destination
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import count
from newsposts_dagster.store import channel_config
from newsposts_dagster.store.alerts import AlertCode, set_alerts
from newsposts_dagster.store.channel_config import ChannelRecord, known_channels
from newsposts_dagster.store.channel_history import conceal_stored
from newsposts_dagster.store.pauses import copy_pause


def note_config(db: Db, settings: ChannelSettings) -> None:
    """Record which channels the config names now. It writes only after an edit."""
    known = known_channels(db)
    for name in known.keys() & settings.channels.keys():
        row = known[name]
        conceal_stored(db, settings.channels[name], {row.destination, row.account, row.configured_for})
    if _is_recorded(settings, known):
        return
    with db.transaction():
        known = channel_config.lock_known_channels(db)
        for name in known.keys() - settings.channels.keys():
            if not known[name].left_at:
                channel_config.mark_left(db, name)
        for name, channel in settings.channels.items():
            if channel_config.mark_configured(db, name, shown_destination(channel), known.get(name)):
                # Where no contact can show whether it is one of those that have gone, a pause is the safe guess.
                may_replace = [
                    row.name
                    for row in _gone(settings, known)
                    if (row.is_for(channel.destination) or not row.configured_for)
                    and not (row.account_key and channel.names_account)
                ]
                copy_pause(db, may_replace, [name])


def _is_recorded(settings: ChannelSettings, known: dict[str, ChannelRecord]) -> bool:
    recorded = {name: row.added_at and row.configured_for for name, row in known.items() if not row.left_at}
    return recorded == {name: shown_destination(channel) for name, channel in settings.channels.items()}


def _gone(settings: ChannelSettings, known: dict[str, ChannelRecord]) -> list[ChannelRecord]:
    return [row for row in known.values() if row.name not in settings.channels and not row.renamed_to]


@dataclass(frozen=True)
class ConfigEdits:
    """The renames that edits of the config imply, or may turn out to."""

    renamed: dict[str, str]  # each old name whose history is still to be carried over, and its new one
    to_identify: list[str]  # channels that have made no contact, and may be on another's account
    undecided: list[str]  # the names that have gone which those may turn out to replace

    def involve(self, name: str) -> bool:
        return name in self.to_identify or name in self.renamed.values()


def edits(db: Db, settings: ChannelSettings) -> ConfigEdits:
    known = known_channels(db)
    present = [known[name] for name in settings.channels if name in known]
    to_identify = [
        row.name
        for row in present
        if not row.account_key
        and (channel := settings.channels[row.name]).names_account
        and any(other.is_for(channel.destination) for other in known.values() if other is not row)
    ]
    gone = _gone(settings, known)
    renamed = {row.name: new for row in gone if (new := _successor(settings, row, gone, present))}
    for name in removed_with_waiting_posts(db, settings):  # drafted under the old config, after the rename
        if name in known and (new := known[name].renamed_to) in settings.channels:
            renamed[name] = str(new)
    reachable = [name for name in to_identify if not known[name].held]
    undecided = [row.name for row in gone if any(row.is_for(settings.channels[n].destination) for n in reachable)]
    return ConfigEdits(renamed, to_identify, undecided)


def _successor(
    settings: ChannelSettings, old: ChannelRecord, gone: list[ChannelRecord], present: list[ChannelRecord]
) -> str | None:
    """The new name of a channel that has left: one on the same account that was added then or later.

    Where accounts cannot be compared, it is the one channel that took its place for the same destination in one edit.
    """
    later = [
        row
        for row in present
        if old.left_at and row.added_at and row.added_at >= old.left_at
        if old.is_for(settings.channels[row.name].destination)
    ]
    if on_its_account := [row for row in later if old.account_key and row.account_key == old.account_key]:
        return on_its_account[0].name
    in_its_place = [row for row in later if row.added_at == old.left_at]
    if len(in_its_place) != 1:
        return None
    [new] = in_its_place
    channel = settings.channels[new.name]
    alone = [row for row in gone if row.left_at == old.left_at and row.is_for(channel.destination)] == [old]
    comparable = old.account_key and (channel.names_account or new.has_own_account)
    return new.name if alone and not comparable else None


def removed_with_waiting_posts(db: Db, settings: ChannelSettings) -> list[str]:
    """The channels that are not in the config, and whose posts have not been set aside."""
    query = """SELECT DISTINCT channel FROM post_parts
               WHERE state IN ('scheduled', 'sending', 'uncertain') AND channel <> ALL(%s::text[])"""
    return db.all(str, query, [list(settings.channels)])


def alert_removed_channels(db: Db) -> None:
    """One alert for each channel, for as long as it has posts that are set aside."""
    query = "SELECT channel, count(*) FROM post_parts WHERE left_as IS NOT NULL GROUP BY channel"
    messages = {
        name: f'Channel "{name}" is no longer in the config, and has {count(unfinished, "unfinished post")}. '
        f"Put it back and it carries on.\nIf it has another name now: newsposts rename channel {name} NEW\n"
        f"To give a post up: newsposts resolve ITEM {name} --drop --as EDITOR"
        for name, unfinished in db.all(tuple[str, int], query)
    }
    set_alerts(db, AlertCode.CHANNEL_REMOVED, messages)
