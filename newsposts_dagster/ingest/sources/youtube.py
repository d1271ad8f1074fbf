"""A YouTube channel's feed, or a search that keeps within the daily quota."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from pydantic import AliasPath, Field, model_validator

from newsposts_dagster.channels.toolkit.responses import dig
from newsposts_dagster.core.clock import next_quota_day, now, parse_time
from newsposts_dagster.core.settings import Secret, invalid
from newsposts_dagster.ingest.entry import Entry, make_entry
from newsposts_dagster.ingest.push.hub_links import GOOGLE_HUB, Offer, youtube_offer
from newsposts_dagster.ingest.sources import api
from newsposts_dagster.ingest.sources.api import Maybe, Text, Time
from newsposts_dagster.ingest.sources.base import PROBLEMS, PUSHED, Cursor, Reading
from newsposts_dagster.ingest.sources.feed import read_feed

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Fetcher, Page

SITE = "https://www.youtube.com"
WINDOW = timedelta(days=1)
OVERLAP = timedelta(hours=3)  # a video reaches the search index some time after it is published


class _Video(api.Row):
    id: str = Field(pattern=r"^[\w-]+$", validation_alias=AliasPath("id", "videoId"))
    title: Text = Field(validation_alias=AliasPath("snippet", "title"))
    description: Maybe[str] = Field(None, validation_alias=AliasPath("snippet", "description"))
    channel: Maybe[str] = Field(None, validation_alias=AliasPath("snippet", "channelTitle"))
    published_at: Maybe[Time] = Field(None, validation_alias=AliasPath("snippet", "publishedAt"))
    views: Maybe[float] = None

    def entry(self) -> Entry | None:
        return make_entry(
            link=f"{SITE}/watch?v={self.id}",
            title=api.tagless(self.title),
            summary=api.tagless(self.description),
            guid=f"yt:video:{self.id}",  # as in a channel's feed
            published_at=self.published_at,
            author=self.channel,
            engagement=self.views,
        )


class _Videos(api.Shape):
    items: list[Any]
    following: Maybe[str] = Field(None, alias="nextPageToken")


class YouTubeSource(api.ApiSource):
    origin = "https://youtube.googleapis.com"
    kind: str = "youtube"
    channel_id: Text | None = Field(None, description="Read this channel's feed. It starts with UC.")
    query: Text | None = Field(None, description="Search for this instead; `every` is then 1h unless it is set.")
    api_key: Secret | None = Field(None, description="A YouTube Data API key, which a search needs.")
    searches_per_day: int = Field(
        100, ge=1, description="This source's share of the key's quota; a page is one search."
    )
    max_pages: api.MaxPages = 3

    @model_validator(mode="before")
    @classmethod
    def _search_hourly(cls, given: Any) -> Any:
        searches = isinstance(given, dict) and given.get("query") and given.get("every") is None
        return {**given, "every": "1h"} if searches else given

    @model_validator(mode="after")
    def _feed_or_search(self) -> "YouTubeSource":
        if bool(self.channel_id) == bool(self.query):
            raise invalid("give either `channel_id`, or `query` with `api_key`")
        if self.query and not self.api_key:
            raise invalid("a YouTube search needs `api_key`", "query")
        if self.channel_id and not self.channel_id.startswith("UC"):
            raise invalid("must be the id that starts with UC, not a handle or an address", "channel_id")
        if self.channel_id and self.min_engagement:
            raise invalid("works only with `query`: views are not read from a channel's feed", "min_engagement")
        return self

    @property
    def subject(self) -> Sequence[str | None]:
        return [self.query or self.channel_id]

    @property
    def address(self) -> str:
        if self.query:
            return self.url("/youtube/v3/search", {"q": self.query})
        return self.url("/feeds/videos.xml", {"channel_id": self.channel_id}, SITE)

    def offer(self, cursor: Cursor) -> Offer | None:
        return youtube_offer(self.channel_id, self.url("/subscribe", origin=GOOGLE_HUB)) if self.channel_id else None

    def problem(self, page: "Page") -> api.SourceProblem | None:
        said = str(dig(api.document(page), "error")) if page.status != 200 else ""
        if any(sign in said for sign in ("quotaExceeded", "dailyLimitExceeded", "per day")):
            return api.SourceProblem("throttled", "the key's quota for the day is used up", next_quota_day(now()))
        if "ratelimitexceeded" in said.lower():
            return api.SourceProblem("throttled", api.complaint(page), api.asked_wait(page))
        if any(sign in said for sign in ("API_KEY_", "API key", "keyInvalid")):  # these come with 400
            return api.SourceProblem("unauthorised", f"`api_key` was refused ({api.complaint(page)})")
        return super().problem(page)

    async def read(self, fetcher: "Fetcher", cursor: Cursor) -> Reading:
        if self.channel_id:
            reading = await read_feed(fetcher, self.address, cursor)
            if reading.http_status == 404:
                return replace(reading, error="HTTP 404: a wrong id, or YouTube's feeds are down, which can last days")
            return reading
        visit = api.ApiVisit(self, fetcher, {key: value for key, value in cursor.items() if key != PUSHED})
        if self.api_key:
            visit.headers["X-Goog-Api-Key"] = self.api_key.get_secret_value()  # not in the URL, which errors quote
        if (resets := next_quota_day(visit.started).isoformat()) != cursor.get("resets"):
            visit.cursor |= {"resets": resets, "searches": 0}
        reading = await visit.collect()
        if reading.outcome not in PROBLEMS:
            visit.cursor["read_at"] = visit.started.isoformat()
        return replace(reading, cursor=visit.cursor)

    async def page(self, visit: api.ApiVisit, position: str | None) -> api.Results:
        if visit.cursor["searches"] >= self.searches_per_day:
            message = f"used its {self.searches_per_day} `searches_per_day`; they return at midnight Pacific time"
            raise api.SourceProblem("throttled", message, next_quota_day(visit.started))
        visit.cursor["searches"] += 1  # a call that fails is charged too
        after = visit.started - WINDOW
        if (last := parse_time(visit.cursor.get("read_at"))) and not self.min_engagement:  # views take time to come
            after = max(after, last - OVERLAP)
        query = {"part": "snippet", "q": self.query, "type": "video", "order": "date", "maxResults": 50}
        query |= {"publishedAfter": f"{after:%Y-%m-%dT%H:%M:%SZ}", "pageToken": position}
        reply = api.parse(_Videos, await visit.get(self.url("/youtube/v3/search", query)))
        ids = [str(dig(item, "id", "videoId") or "") for item in reply.items]
        views = await self._views(visit, ",".join(filter(None, ids))) if any(ids) else {}
        videos = [item | {"views": views.get(key)} if key else None for key, item in zip(ids, reply.items, strict=True)]
        return api.results(_Video, videos, reply.following)

    async def _views(self, visit: api.ApiVisit, ids: str) -> dict[str, object]:
        """A search gives no counts. They cost one unit of another quota, and the videos matter more."""
        try:
            page = await visit.get(self.url("/youtube/v3/videos", {"part": "statistics", "id": ids}))
            videos = api.parse(_Videos, page).items
        except api.SourceProblem as problem:
            if self.min_engagement:
                raise
            visit.notes.append(f"no view counts ({problem})")
            return {}
        return {str(dig(video, "id")): dig(video, "statistics", "viewCount") for video in videos}
