"""Follows a link that an editor has pasted in place of the story's own, such as a short link or an AMP page."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from newsposts_dagster.config import Config
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.post_parts import Edit
from newsposts_dagster.core.database import Db
from newsposts_dagster.rules.identity import link_key
from newsposts_dagster.rules.links import absolute, canonical_url, find_links, links_to
from newsposts_dagster.rules.story_link import replace_links
from newsposts_dagster.store.item_keys import holder
from newsposts_dagster.store.items import Item, load_item

LONGEST_WAIT = 2  # seconds; Slack gives a dialog three
MOST_FOLLOWED = 3


def with_links_resolved(
    db: Db, config: Config, item_hash: str, drafts: Mapping[str, Draft], changes: Mapping[str, str | Edit]
) -> dict[str, Edit]:
    """Only in a post that would otherwise lack its story's link. A link to anything else stays as it was typed."""
    edits, lacking = {name: Edit.of(change) for name, change in changes.items()}, dict[str, list[str]]()
    for name, edit in edits.items():
        if (draft := drafts.get(name)) and draft.kind == "post" and draft.link:
            parts = edit.parts_after(draft.parts)
            lacking |= {} if any(links_to(part, draft.link) for part in parts) else {name: parts}
    texts = [part for parts in lacking.values() for part in parts]
    typed = [absolute(text[start:end]) for text in texts for start, end in find_links(text)]
    if not (links := list(dict.fromkeys(filter(None, typed)))[:MOST_FOLLOWED]):
        return edits
    item = load_item(db, item_hash)
    same = {link for link in links if holder(db, [link_key(canonical_url(link))]) == item_hash}
    same = same or asyncio.run(_leading_to(config, item, links))
    for name, parts in lacking.items():
        text, *replies = (replace_links(part, lambda link: item.link if link in same else link) for part in parts)
        edits[name] = replace(edits[name], text=text, replies=replies)
    return edits


async def _leading_to(config: Config, item: Item, links: list[str]) -> set[str]:
    from newsposts_dagster.clients.http.fetch import Fetcher
    from newsposts_dagster.content.web.judging import Announced
    from newsposts_dagster.content.web.reading import read_page

    found = set[str]()

    async def follow(fetcher: Fetcher, link: str) -> None:
        page = await read_page(fetcher, link, Announced(item.title, item.summary), config.own_host(item.source))
        if page.link and canonical_url(page.link) == canonical_url(item.link):
            found.add(link)

    with suppress(TimeoutError):
        async with Fetcher(config.trusted_hosts) as fetcher, asyncio.timeout(LONGEST_WAIT):
            await asyncio.gather(*(follow(fetcher, link) for link in links))
    return found
