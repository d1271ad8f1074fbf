"""GitHub's trending page, or a search for the most starred new repositories."""

import asyncio
import re
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from pydantic import Field

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.settings import Duration, Secret
from newsposts_dagster.core.text import one_line
from newsposts_dagster.ingest.entry import Entry, make_entry
from newsposts_dagster.ingest.sources import api
from newsposts_dagster.ingest.sources.api import Maybe, Text, Time

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Page

SITE = "https://github.com"
DAYS = {"daily": 1, "weekly": 7, "monthly": 30}

_STARS_GAINED = re.compile(r"(\d[\d,]{0,12}) stars? (?:today|this)")


class _Repository(api.Row):
    full_name: str = Field(pattern=r"^[\w.-]+/[\w.-]+$")
    html_url: Maybe[Text] = None
    description: Maybe[str] = None
    stargazers_count: Maybe[float] = None
    created_at: Maybe[Time] = None

    def entry(self) -> Entry | None:
        first, _, rest = one_line(self.description or "").partition(". ")  # a name alone makes a poor headline
        return make_entry(
            link=self.html_url or f"{SITE}/{self.full_name}",
            title=api.literal(f"{self.full_name}: {first}" if first else self.full_name),
            summary=api.literal(rest),
            guid=self.full_name,
            published_at=self.created_at,
            author=self.full_name.partition("/")[0],
            engagement=self.stargazers_count,
        )


class _Repositories(api.Shape):
    items: list[Any]
    incomplete_results: Maybe[bool] = None


def _trending_rows(body: bytes) -> list[dict[str, str | None]]:
    """The page's repositories, under the names that the search gives their fields."""
    from lxml import etree

    root: Any = etree.fromstring(body, etree.HTMLParser(encoding="utf-8"))
    rows = []
    for article in [] if root is None else root.xpath("//article[.//h2]"):
        gained = _STARS_GAINED.findall(one_line(" ".join(article.itertext())))
        rows.append(
            {
                "full_name": "".join(article.xpath("string(.//h2)").split()),
                "description": str(article.xpath("string(.//p)")),
                "stargazers_count": gained[-1].replace(",", "") if gained else None,
            }
        )
    return rows


class GitHub(api.ApiSource):
    origin = "https://api.github.com"
    kind: str = "github"
    language: Text | None = Field(None, description="A programming language. Default: all.")
    since: Literal["daily", "weekly", "monthly"] = Field("daily", description="The period of the trend.")
    query: Text | None = Field(None, description="Search for this, such as `topic:llm`, in place of the trending page.")
    token: Secret | None = Field(None, description="Raises the search's rate limit. It needs no permissions.")
    every: Duration | None = Field(timedelta(hours=1), description="Default: 1h.")
    max_pages: api.MaxPages = 3

    @property
    def subject(self) -> Sequence[str | None]:
        return [self.query, self.language, None if self.since == "daily" else self.since]

    @property
    def address(self) -> str:
        if self.query:
            return self.url("/search/repositories", {"q": self._terms})
        language = f"/{quote(self._language, safe='')}" if self.language else ""
        return self.url(f"/trending{language}", {"since": self.since}, SITE)

    @property
    def _language(self) -> str:
        return (self.language or "").lower().replace(" ", "-")

    @property
    def _terms(self) -> str:
        return " ".join(filter(None, (self.query, self.language and f"language:{self._language}")))

    def problem(self, page: "Page") -> api.SourceProblem | None:
        if page.status in (403, 429):  # GitHub asks for a minute's wait when it names none
            return api.SourceProblem(
                "throttled", api.complaint(page), api.asked_wait(page) or now() + timedelta(minutes=1)
            )
        return super().problem(page)

    async def page(self, visit: api.ApiVisit, position: str | None) -> api.Results:
        if not self.query and position is None:
            try:
                return await self._trending(visit)
            except api.SourceProblem as problem:
                visit.notes.append(f"searched instead of reading the trending page ({problem})")
                found = await self._search(visit, 1)
                visit.spent_until = visit.spent_until or problem.until
                return found
        return await self._search(visit, int(position or 1))

    async def _trending(self, visit: api.ApiVisit) -> api.Results:
        page = await visit.get(self.address)
        found = api.results(_Repository, await asyncio.to_thread(_trending_rows, page.body))
        if not found.entries:
            raise api.SourceProblem("failed", "it lists no repositories")
        return found

    async def _search(self, visit: api.ApiVisit, number: int) -> api.Results:
        before = (visit.started - timedelta(days=DAYS[self.since] + 1)).date()
        terms = self._terms if "created:" in self._terms else f"{self._terms} created:>{before}".strip()
        headers = {"Accept": "application/vnd.github+json"}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token.get_secret_value()}"
        query = {"q": terms, "sort": "stars", "order": "desc", "per_page": 30, "page": number}
        page = await visit.get(self.url("/search/repositories", query), headers)
        reply = api.parse(_Repositories, page)
        if reply.incomplete_results and not reply.items:
            raise api.SourceProblem("failed", "the search timed out at GitHub")
        if reply.incomplete_results:
            visit.notes.append(f"GitHub cut page {number} of the search short")
        # The link itself is not followed, so the token goes only where the config says.
        return api.results(_Repository, reply.items, 'rel="next"' in page.headers.get("Link", "") and number + 1)
