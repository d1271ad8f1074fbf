"""A Google News search. Its links are wrappers, which the poll resolves as it does any source's."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlencode

from pydantic import BeforeValidator, Field, StringConstraints

from newsposts_dagster.core.settings import Language, ServiceUrl
from newsposts_dagster.ingest.feeds.wrappers import from_google
from newsposts_dagster.ingest.sources.base import Cursor, Reading, Source
from newsposts_dagster.ingest.sources.feed import read_feed

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Fetcher


class GoogleNews(Source):
    kind: str = "googlenews"
    query: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] | None = Field(
        None, description="A search as typed into Google News. Default: the top stories."
    )
    when: str = Field("1d", pattern=r"^0*[1-9]\d*[hd]$", description="How far back a search looks, such as 6h or 7d.")
    language: Language = Field("en", min_length=2, description="The edition's language, such as de.")
    country: Annotated[str, BeforeValidator(lambda code: str(code).upper().replace("UK", "GB"))] = Field(
        "US", pattern=r"^[A-Z]{2}$", description="The edition's country, such as GB."
    )
    api_url: ServiceUrl = Field("https://news.google.com", description="Where Google News is.")

    @property
    def address(self) -> str:
        spoken = self.language if "-" in self.language else f"{self.language}-{self.country}"
        edition = {"hl": spoken, "gl": self.country, "ceid": f"{self.country}:{self.language}"}
        if self.query is None:
            return f"{self.api_url}/rss?{urlencode(edition)}"
        query = self.query if "when:" in self.query else f"{self.query} when:{self.when}"
        return f"{self.api_url}/rss/search?{urlencode({'q': query} | edition)}"

    @property
    def label(self) -> str:
        return self.name or (f"googlenews: {self.query}" if self.query else "googlenews")

    @property
    def google_news_url(self) -> str:
        return self.api_url

    async def read(self, fetcher: "Fetcher", cursor: Cursor) -> Reading:
        reading = await read_feed(fetcher, self.address, cursor)
        return replace(reading, entries=[from_google(entry, self.api_url) for entry in reading.entries])
