"""Adds a story by hand, from its link."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from newsposts_dagster.clients.http.fetch import Fetcher, FetchError, PrivateAddress
from newsposts_dagster.content.web.judging import Announced
from newsposts_dagster.content.web.reading import resolve_page
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.core.text import explain, shorten
from newsposts_dagster.ingest.entry import MAX_SUMMARY, MAX_TITLE, Entry
from newsposts_dagster.ingest.feeds.private_links import without_any_secret
from newsposts_dagster.ingest.feeds.wrappers import Throttled, relinked, resolve, unwrapped
from newsposts_dagster.ingest.manual.submission import Submission, queue_for_drafting
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.rules.identity import link_key, link_keys
from newsposts_dagster.rules.links import absolute, canonical_url, clean_link, hash_of
from newsposts_dagster.store.entries import add_submitted, was_submitted
from newsposts_dagster.store.item_intake import add_by_hand
from newsposts_dagster.store.item_keys import claim_keys, holder, holders, with_keys_locked
from newsposts_dagster.store.items import Item, load_item
from newsposts_dagster.store.routing import choose_channels


def submit(
    db: Db, settings: IngestSettings, url: str, by: str, *, only: Collection[str] = (), trusted: bool = False
) -> Submission:
    """Queue a story for every channel, or `only` some. A story that waits for a draft already keeps its own.

    Only a `trusted` link, one typed on this machine, may have a private host.
    """
    if (given := absolute(url)) is None:
        raise BadUsage(f'"{explain(url, 100)}" is not a link; give the whole address, from http:// or https://')
    typed = clean_link(without_any_secret(given, settings.sources))
    keys = link_keys(typed, canonical_url(typed))
    if (known := holder(db, keys)) and not (item := load_item(db, known)).unresolved and not _can_queue(db, item):
        return Submission.of(item, queued=False)
    entry, problem = asyncio.run(_read(settings, typed, urlsplit(typed).hostname if trusted else None))

    def store() -> Submission:
        item_hash = holder(db, link_keys(entry.link, entry.canonical_url)) or holder(db, keys)
        if item_hash and entry.link != typed and load_item(db, item_hash).unresolved:
            item_hash = None
        is_waiting = item_hash is not None and load_item(db, item_hash).status in ("new", "failed")
        if item_hash is None:
            item_hash = hash_of(entry.canonical_url)
            add_by_hand(db, "story", item_hash, entry.canonical_url, clean_link(entry.link), entry.title, entry.summary)
        wanted = {link_key(entry.canonical_url), keys[-1]}
        claim_keys(db, dict.fromkeys(wanted - holders(db, wanted).keys(), item_hash))
        db.execute("SELECT FROM items WHERE item_hash = %s FOR NO KEY UPDATE NOWAIT", [item_hash])
        if queued := _can_queue(db, load_item(db, item_hash)) and not (only and is_waiting):
            if only:
                choose_channels(db, item_hash, only)
            add_submitted(db, item_hash, entry.canonical_url, typed, entry.title, entry.summary, trusted=trusted)
            queue_for_drafting(db, item_hash, by)
        return Submission.of(load_item(db, item_hash), queued, problem)

    return with_keys_locked(db, store)


def _can_queue(db: Db, item: Item) -> bool:
    """Submitting changes nothing for an item that is drafted, imported, folded, unresolved or already submitted."""
    settled = item.revision_id or item.imported_at or item.folded_into or item.unresolved
    return not (settled or was_submitted(db, item.item_hash))


async def _resolved(fetcher: Fetcher, wrapper: Entry, own_host: str | None) -> Entry:
    with suppress(Throttled, FetchError):
        if target := await resolve(fetcher, wrapper.link, own_host, None):
            return relinked(wrapper, target)
    raise Refused("that is an aggregator's link, and its target could not be found; submit the publisher's own link")


async def _read(settings: IngestSettings, link: str, own_host: str | None) -> tuple[Entry, str | None]:
    async with Fetcher(settings.trusted_hosts) as fetcher:
        entry = unwrapped(Entry(link, canonical_url(link), "", "", None, None))
        if entry.unresolved:
            entry = await _resolved(fetcher, entry, own_host)
        try:
            page = await resolve_page(fetcher, entry.link, Announced(), own_host)
        except PrivateAddress as error:
            if own_host is None:
                raise Refused(str(error)) from None
            return entry, explain(error, 150)
    if page.dead:
        why = page.problem if page.status == 200 else f"it answers HTTP {page.status}"
        raise Refused(f"that link is dead: {why}; check the address")
    title = shorten(page.title or page.heading, MAX_TITLE)
    entry = relinked(entry, page.link or entry.link)._replace(
        title=title, summary=shorten(page.description, MAX_SUMMARY)
    )
    return entry, None if title else page.problem or "the page has no title"
