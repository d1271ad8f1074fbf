"""A Google News sitemap, for a publisher that has no feed."""

from typing import TYPE_CHECKING

from pydantic import Field

from newsposts_dagster.core.settings import WebUrl
from newsposts_dagster.ingest.feeds.discovery import find_sitemap
from newsposts_dagster.ingest.sources.base import Cursor, Reading
from newsposts_dagster.ingest.sources.feed import FeedSource, read_feed

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Fetcher


class Sitemap(FeedSource):
    kind: str = "sitemap"
    url: WebUrl = Field(description="A Google News sitemap, an index of sitemaps, or the site's address.")

    async def read(self, fetcher: "Fetcher", cursor: Cursor) -> Reading:
        return await read_feed(fetcher, self.url, cursor, discover=find_sitemap)
