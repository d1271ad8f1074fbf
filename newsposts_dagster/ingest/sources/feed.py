"""An RSS, Atom or JSON feed."""

import asyncio
import functools
import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from newsposts_dagster.core.clock import now, retry_after
from newsposts_dagster.core.secrets import MASK, masked_address, redact, remember
from newsposts_dagster.core.settings import WebUrl
from newsposts_dagster.core.text import count, explain
from newsposts_dagster.ingest.entry import Entry
from newsposts_dagster.ingest.feeds.discovery import find_feed, is_closed_home
from newsposts_dagster.ingest.feeds.documents import Feed, NotAFeed, WebPage
from newsposts_dagster.ingest.feeds.parse_queue import parse_page
from newsposts_dagster.ingest.feeds.wrappers import relinked
from newsposts_dagster.ingest.push.hub_links import Offer, find_offer, youtube_channel, youtube_offer
from newsposts_dagster.ingest.sources.base import PROBLEMS, PUSHED, Cursor, Reading, Source, SourceOutcome

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Fetcher, Page

Finder = Callable[["Fetcher", "Page", str | None], Awaitable[tuple["Page", Feed]]]

RETRY_PAUSE = 0.3
ASK_IF_BACK = timedelta(days=1)

_TRANSIENT = (502, 503, 504)
_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_NO_CACHE = {"Cache-Control": "no-cache"}


class FeedSource(Source):
    is_feed = True

    kind: str = "feed"
    url: WebUrl = Field(description="An RSS, Atom or JSON feed, a page that names one, or a site's address.")

    @model_validator(mode="after")
    def _remember_secrets(self) -> "FeedSource":
        if "?" in self.url or "@" in self.url:
            for secret in self.secrets.in_prose:
                remember(secret)
        return self

    @property
    def address(self) -> str:
        return self.url

    @functools.cached_property
    def label(self) -> str:
        if self.name:
            return self.name
        # Hundreds of one host's feeds may differ only in what is masked, so those take more digits.
        return self.plain_label if (masked := masked_address(self.url)) == redact(self.url) else self._short(masked, 8)

    @property
    def plain_label(self) -> str:
        return self.name or self._short(redact(self.url), 4)

    def _short(self, url: str, digits: int) -> str:
        shown = url.partition("://")[2].removeprefix(f"{MASK}@").removeprefix("www.").rstrip("/")
        return f"{shown}#{hashlib.sha256(self.url.encode()).hexdigest()[:digits]}" if MASK in shown else shown

    def offer(self, cursor: Cursor) -> Offer | None:
        channel = youtube_channel(cursor.get("url", self.url))
        return youtube_offer(channel) if channel else super().offer(cursor)

    async def read(self, fetcher: "Fetcher", cursor: Cursor) -> Reading:
        return await read_feed(fetcher, self.url, cursor, discover=find_feed)


async def read_feed(fetcher: "Fetcher", url: str, cursor: Cursor, *, discover: Finder | None = None) -> Reading:
    """With `discover`, an address that has never been a feed may be a page that names one.

    The cursor's `url` is where the feed moved to, or was found. Only the configured host may be private.
    """
    from newsposts_dagster.clients.http.fetch import FetchError

    try:
        reading = await _read(fetcher, url, urlsplit(url).hostname, cursor, None if "body" in cursor else discover)
    except (FetchError, NotAFeed) as error:
        reading = Reading("failed", error=explain(error))
    if "url" in cursor and reading.outcome in ("failed", "unauthorised"):  # start again from the configured address
        return replace(reading, cursor={} if "found" in cursor else {"body": ""})
    return reading


async def _read(
    fetcher: "Fetcher",
    url: str,
    own_host: str | None,
    cursor: Cursor,
    discover: Finder | None,
    *,
    is_part: bool = False,
) -> Reading:
    # Last-Modified, and WordPress's ETag too, cannot tell two changes within a second apart.
    pushed = PUSHED in cursor
    validators = {} if pushed else {ask: cursor[given] for given, ask in _VALIDATORS.items() if given in cursor}
    page = await _get(fetcher, cursor.get("url", url), own_host, _NO_CACHE if pushed else validators)
    if page.status == 304 and validators:
        return Reading("unchanged", error=cursor.get("skipped"))
    if page.status != 200 and not (discover and is_closed_home(page)):
        return replace(_refusal(page), http_status=page.status)

    place = {key: cursor[key] for key in ("url", "found") if key in cursor}
    if page.moved and _may_keep(url, page.url):
        place["url"] = page.url
    seen = _validators(page)
    if seen["body"] == cursor.get("body"):
        kept = {key: cursor[key] for key in ("skipped", "websub") if key in cursor}
        return Reading("unchanged", cursor=seen | place | kept, error=cursor.get("skipped"))
    try:
        if page.status != 200:
            raise WebPage
        feed = await parse_page(page)
    except WebPage:
        if not discover:
            raise
        try:
            page, feed = await discover(fetcher, page, own_host)
        except NotAFeed:
            if page.status == 200:
                raise
            return replace(_refusal(page), http_status=page.status)
        seen, place = (
            ({}, {}) if not _may_keep(url, page.url) else (_validators(page), {"url": page.url, "found": True})
        )
    if feed.parts:
        if is_part:
            raise NotAFeed("this index of sitemaps lists another index; name that one")
        reading = await _read_parts(fetcher, feed.parts, own_host, cursor.get("parts", {}), pushed)
        # An index may stay the same while its sitemaps change, so its own validators are not kept.
        return replace(reading, cursor=reading.cursor and {"body": "", "parts": reading.cursor} | place)
    entries = [relinked(e, feed.originals[e.link]) if e.link in feed.originals else e for e in feed.entries]
    if offer := find_offer(page, url):
        seen["websub"] = list(offer)
    if feed.unusable:
        seen["skipped"] = f"skipped {count(feed.unusable, 'entry', 'entries')} with no usable link"
    return Reading("new" if entries else "empty", entries, seen | place, seen.get("skipped"))


async def _read_parts(
    fetcher: "Fetcher", urls: list[str], own_host: str | None, cursors: Cursor, pushed: bool
) -> Reading:
    """The news sitemaps of an index, as one reading. It fails only if none can be read."""
    from newsposts_dagster.clients.http.fetch import FetchError

    entries, kept, problems, changed = list[Entry](), {}, [], False
    for url in urls:
        key = hashlib.sha256(url.encode()).hexdigest()[:16]  # the address may hold a secret
        cursor = cursors.get(key, {}) | ({PUSHED: True} if pushed else {})
        try:
            part = await _read(fetcher, url, own_host, cursor, None, is_part=True)
        except (FetchError, NotAFeed) as error:
            part = Reading("failed", error=explain(error))
        if part.outcome in PROBLEMS:
            problems.append(replace(part, error=f"{masked_address(url)}: {part.error}"))
        else:
            entries += part.entries
            kept[key], changed = part.cursor or cursors[key], changed or part.outcome != "unchanged"
    if not kept:
        return problems[0]
    outcome: SourceOutcome = "new" if entries else "empty" if changed else "unchanged"
    return Reading(outcome, entries, kept, problems[0].error if problems else None)


async def _get(fetcher: "Fetcher", url: str, own_host: str | None, headers: dict[str, str]) -> "Page":
    """Asks once more after a broken connection or a gateway's error. Anything else waits for the next poll."""
    from newsposts_dagster.clients.http.fetch import TIMEOUT, Dropped

    try:
        page = await fetcher.get(url, own_host=own_host, headers=headers)
        if page.status not in _TRANSIENT or "Retry-After" in page.headers:
            return page
    except Dropped:
        pass
    await asyncio.sleep(RETRY_PAUSE)
    return await fetcher.get(url, own_host=own_host, headers=headers, timeout=TIMEOUT / 2)


def _refusal(page: "Page") -> Reading:
    error = f"HTTP {page.status}"
    if page.status == 410:
        return Reading("failed", error=f"{error}, the feed is gone", retry_after=now() + ASK_IF_BACK, lasting=True)
    wait = retry_after(page.headers.get("Retry-After"), now())
    if page.status == 429 or (page.status in (403, 503) and wait):
        wait = wait or retry_after(page.headers.get("RateLimit-Reset"), now())
        return Reading("throttled", error=error, retry_after=wait)
    return Reading("unauthorised" if page.status in (401, 403) else "failed", error=error, retry_after=wait)


def _validators(page: "Page") -> Cursor:
    """The ETag and Last-Modified headers, and a digest of the body for servers that send neither."""
    headers = {name: value for name in _VALIDATORS if (value := page.headers.get(name, "")) and value.isprintable()}
    return headers | {"body": hashlib.sha256(page.body).hexdigest()[:32]}


def _may_keep(configured: str, new: str) -> bool:
    """An address is not stored if it holds a secret, would lose the configured password, or gives up https."""
    old = urlsplit(configured)
    return redact(new) == new and not old.username and (old.scheme == "http" or new.startswith("https:"))
