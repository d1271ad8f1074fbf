"""Gathers what is stored about an item into the story that a drafter is given."""

from urllib.parse import urlsplit

from newsposts_dagster.core.database import Db
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.story import Story
from newsposts_dagster.store import items
from newsposts_dagster.store.clips import load_clip
from newsposts_dagster.store.entry_texts import text_of
from newsposts_dagster.store.items import Item
from newsposts_dagster.store.revisions import taken_channels
from newsposts_dagster.store.routing import channels_of


def load_story(db: Db, settings: DraftingSettings, item: Item) -> Story:
    taken, note = taken_channels(db, item.item_hash), items.requested_note(db, item.item_hash)
    channels = {name: c for name, c in channels_of(db, settings, item.item_hash).items() if name not in taken}
    own_host = _submitted_host(db, item) or settings.own_host(item.source)
    clip = load_clip(db, item.item_hash) if item.kind == "clip" else None
    entry = text_of(db, item.item_hash, item.title, item.summary)
    return Story(item.item_hash, item.title, item.summary, item.link, channels, note, own_host, clip=clip, entry=entry)


def _submitted_host(db: Db, item: Item) -> str | None:
    """The item's host, if a person typed it on this machine. It may then be private."""
    typed = db.first(str, "SELECT link FROM entries WHERE item_hash = %s AND trusted", [item.item_hash])
    host = urlsplit(item.link).hostname
    return host if typed and urlsplit(typed).hostname == host else None
