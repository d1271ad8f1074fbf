"""Gathers what is stored about an item into the story that a drafter is given."""

from dataclasses import replace
from urllib.parse import urlsplit

from newsposts_dagster.core.database import Db
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.story import Story
from newsposts_dagster.store import items
from newsposts_dagster.store.clips import load_clip
from newsposts_dagster.store.entry_texts import text_of
from newsposts_dagster.store.follow_ups import first_item, live_posts
from newsposts_dagster.store.items import Item
from newsposts_dagster.store.revisions import approved_articles, taken_channels
from newsposts_dagster.store.routing import channels_of


def load_story(db: Db, settings: DraftingSettings, item: Item) -> Story:
    taken, note = taken_channels(db, item.item_hash), items.requested_note(db, item.item_hash)
    channels = {name: c for name, c in channels_of(db, settings, item.item_hash).items() if name not in taken}
    first = item if item.kind in ("story", "clip") else items.load_item(db, first_item(db, item.item_hash))
    own_host = _submitted_host(db, first) or settings.own_host(first.source)
    clip = load_clip(db, item.item_hash) if item.kind == "clip" else None
    entry = text_of(db, first.item_hash, item.title, item.summary)
    story = Story(item.item_hash, item.title, item.summary, item.link, channels, note, own_host, clip=clip, entry=entry)
    if first.item_hash == item.item_hash:
        return story
    return replace(
        story,
        title="" if first.kind == "composed" else item.title,  # that is a post's first words, and the page has its own
        is_follow_up=True,
        earlier=live_posts(db, item.item_hash) if item.kind == "again" else (),
        approved_articles=approved_articles(db, first.item_hash),
    )


def _submitted_host(db: Db, item: Item) -> str | None:
    """The item's host, if a person typed it on this machine. It may then be private."""
    typed = db.first(str, "SELECT link FROM entries WHERE item_hash = %s AND trusted", [item.item_hash])
    host = urlsplit(item.link).hostname
    return host if typed and urlsplit(typed).hostname == host else None
