"""Dev.to's most popular recent articles."""

import asyncio
import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from pydantic import Field, RootModel

from newsposts_dagster.channels.toolkit.responses import dig
from newsposts_dagster.core.settings import Duration
from newsposts_dagster.ingest.entry import Entry, make_entry
from newsposts_dagster.ingest.sources import api
from newsposts_dagster.ingest.sources.api import Maybe, Text, Time
from newsposts_dagster.rules.links import absolute

PAGE_SIZE = 100
GAP = 0.4  # seconds; Dev.to allows an address three requests a second, however many sources make them

_next_turn: dict[str | None, float] = {}


class _Article(api.Row):
    id: Maybe[str] = None
    title: Text
    description: Maybe[str] = None
    url: Maybe[str] = None
    canonical_url: Maybe[str] = None
    published_at: Maybe[Time] = None
    public_reactions_count: Maybe[float] = None
    user: Maybe[dict[str, Maybe[str]]] = None

    def entry(self) -> Entry | None:
        # A repost is the story that it names. Authors type that address, and some give their home page.
        original = absolute(self.canonical_url or "") or ""
        names_a_story = urlsplit(original).path.strip("/") or urlsplit(original).query
        return make_entry(
            link=original if names_a_story else self.url or "",
            title=api.literal(self.title),
            summary=api.literal(self.description),
            guid=self.id,
            published_at=self.published_at,
            author=dig(self.user, "name") or dig(self.user, "username"),
            engagement=self.public_reactions_count,
        )


class DevTo(api.ApiSource):
    origin = "https://dev.to"
    kind: str = "devto"
    tag: Text | None = Field(None, description="Default: all tags.")
    top: int = Field(1, ge=1, le=365, description="Read the most popular articles of this many days.")
    every: Duration | None = Field(timedelta(minutes=30), description="Default: 30m.")
    max_pages: api.MaxPages = 3

    @property
    def subject(self) -> Sequence[str | None]:
        return [self.tag]

    @property
    def address(self) -> str:
        return self.url("/api/articles", {"tag": self.tag and self.tag.lstrip("#").lower(), "top": self.top})

    async def page(self, visit: api.ApiVisit, position: str | None) -> api.Results:
        turn = max(time.monotonic(), _next_turn.get(self.api_url, 0))
        _next_turn[self.api_url] = turn + GAP
        await asyncio.sleep(turn - time.monotonic())
        number = int(position or 1)
        page = await visit.get(f"{self.address}&per_page={PAGE_SIZE}&page={number}")
        articles = api.parse(RootModel[list[Any]], page).root
        return api.results(_Article, articles, len(articles) >= PAGE_SIZE and number + 1)
