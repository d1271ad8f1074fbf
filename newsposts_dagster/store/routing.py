"""Which channels an item is for."""

from collections.abc import Collection

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db
from newsposts_dagster.store.clips import load_clip
from newsposts_dagster.store.entries import was_submitted


def choose_channels(db: Db, item_hash: str, names: Collection[str]) -> None:
    db.execute("INSERT INTO item_channels VALUES (%s, %s) ON CONFLICT DO NOTHING", [item_hash, sorted(names)])


def channels_of(db: Db, settings: ChannelSettings, item_hash: str) -> dict[str, Channel]:
    """A clip follows its plan, and a story its sources. One that a person added goes where they say, or everywhere."""
    if clip := load_clip(db, item_hash):
        return settings.channels_for_clip(clip.plan, clip.media.kind)
    if chosen := db.first(list[str], "SELECT channels FROM item_channels WHERE item_hash = %s", [item_hash]):
        return {name: channel for name, channel in settings.story_channels.items() if name in chosen}
    if was_submitted(db, item_hash):
        return settings.story_channels
    # The sources whose filters and baseline let it through, or all of them if only an editor did.
    rows = db.all(tuple[str, bool], "SELECT DISTINCT source, passed FROM entries WHERE item_hash = %s", [item_hash])
    return settings.channels_for([source for source, passed in rows if passed] or [source for source, _ in rows])
