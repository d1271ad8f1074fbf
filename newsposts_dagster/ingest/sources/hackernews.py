"""Hacker News, through Algolia's search: the last day's stories that match a query, or the front page."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from pydantic import Field

from newsposts_dagster.ingest.entry import Entry, make_entry
from newsposts_dagster.ingest.sources import api
from newsposts_dagster.ingest.sources.api import Maybe, Text, Time

WINDOW = timedelta(days=1)


class _Hit(api.Row):
    id: Text = Field(alias="objectID")
    title: Text
    url: Maybe[Text] = None
    story_text: Maybe[str] = None
    author: Maybe[str] = None
    points: Maybe[float] = None
    created_at_i: Maybe[Time] = None
    created_at: Maybe[Time] = None

    def entry(self) -> Entry | None:
        return make_entry(
            link=self.url or f"https://news.ycombinator.com/item?id={self.id}",
            title=api.tagless(self.title),
            summary=self.story_text or "",
            guid=self.id,
            published_at=self.created_at_i or self.created_at,
            author=self.author,
            engagement=self.points,
        )


class _Hits(api.Shape):
    hits: list[Any]
    pages: Maybe[int] = Field(None, alias="nbPages")


class HackerNews(api.ApiSource):
    origin = "https://hn.algolia.com"
    kind: str = "hackernews"
    query: Text | None = Field(None, description="Words to search for. Default: the front page.")
    max_pages: api.MaxPages = 10

    @property
    def subject(self) -> Sequence[str | None]:
        return [self.query]

    @property
    def address(self) -> str:
        if self.query:
            return self.url("/api/v1/search_by_date", {"query": self.query, "tags": "story"})
        return self.url("/api/v1/search", {"tags": "front_page"})

    async def page(self, visit: api.ApiVisit, position: str | None) -> api.Results:
        number = int(position or 0)
        url = f"{self.address}&hitsPerPage=100&page={number}"
        if self.query:  # a filter on points is documented too, but answers 400
            url += f"&numericFilters=created_at_i%3E{(visit.started - WINDOW).timestamp():.0f}"
        reply = api.parse(_Hits, await visit.get(url))
        return api.results(_Hit, reply.hits, number + 1 < (reply.pages or 0) and number + 1)
