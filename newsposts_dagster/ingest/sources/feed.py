"""An RSS, Atom or JSON feed."""

import asyncio
import functools
import hashlib
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from newsposts_dagster.core.clock import now, retry_after
from newsposts_dagster.core.secrets import MASK, redact
from newsposts_dagster.core.settings import WebUrl
from newsposts_dagster.core.text import count
from newsposts_dagster.ingest.feed_parser import parse_feed
from newsposts_dagster.ingest.sources.base import Cursor, Reading, Source

if TYPE_CHECKING:
    from newsposts_dagster.core.fetch import Fetcher

_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


class FeedSource(Source):
    kind: str = "feed"
    url: WebUrl

    @property
    def address(self) -> str:
        return self.url

    @functools.cached_property
    def label(self) -> str:
        shown = redact(self.url).partition("://")[2].removeprefix(f"{MASK}@").removeprefix("www.").rstrip("/")
        apart = f"#{hashlib.sha256(self.url.encode()).hexdigest()[:4]}" if MASK in shown else ""
        return self.name or shown + apart

    async def read(self, fetcher: "Fetcher", cursor: Cursor) -> Reading:
        return await read_feed(fetcher, self.url, cursor)


async def read_feed(fetcher: "Fetcher", url: str, cursor: Cursor) -> Reading:
    headers = {ask: cursor[given] for given, ask in _VALIDATORS.items() if given in cursor}
    page = await fetcher.get(url, own_host=urlsplit(url).hostname, headers=headers)
    if page.status == 304 and headers:
        return Reading("unchanged")
    if page.status != 200:
        wait = retry_after(page.headers.get("Retry-After"), now())
        if page.status == 429 or (page.status == 503 and wait):
            return Reading("throttled", error=f"HTTP {page.status}", retry_after=wait)
        return Reading("unauthorised" if page.status in (401, 403) else "failed", error=f"HTTP {page.status}")

    seen = {name: value for name in _VALIDATORS if (value := page.headers.get(name, "")) and value.isprintable()}
    seen["body"] = hashlib.sha256(page.body).hexdigest()[:32]  # for servers that have no validators
    if seen["body"] == cursor.get("body"):
        return Reading("unchanged", cursor=seen)
    # Off the event loop, so one slow document cannot use up other feeds' time limits.
    feed = await asyncio.to_thread(parse_feed, page.body, page.url, page.headers.get("Content-Type"))
    skipped = f"skipped {count(feed.unusable, 'entry', 'entries')} with no usable link" if feed.unusable else None
    return Reading("new" if feed.entries else "empty", feed.entries, seen, skipped)
