"""A subreddit's top posts of the day. Reddit is closing this API, so it serves only those who have credentials."""

import base64
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, AliasPath, Field

from newsposts_dagster.channels.toolkit.responses import dig
from newsposts_dagster.core.secrets import remember
from newsposts_dagster.core.settings import Secret
from newsposts_dagster.ingest.entry import Entry, make_entry
from newsposts_dagster.ingest.sources import api
from newsposts_dagster.ingest.sources.api import Maybe, Text, Time

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Page

SITE = "https://www.reddit.com"


def _subreddit(given: str) -> str:
    name = given.strip("/").removeprefix("r/")
    if not (name.isascii() and name.replace("_", "").replace("+", "").isalnum()):
        raise ValueError("must be a subreddit's name, such as technology, or several joined by +")
    return name


class _Post(api.Row):
    id: Maybe[str] = None
    title: Text
    url: Maybe[str] = None
    permalink: Maybe[str] = None
    selftext: Maybe[str] = None
    author: Maybe[str] = None
    score: Maybe[float] = None
    created_utc: Maybe[Time] = None
    is_self: Maybe[bool] = None
    stickied: Maybe[bool] = None
    over_18: Maybe[bool] = None

    @property
    def wanted(self) -> bool:
        return not (self.stickied or self.over_18)

    def entry(self) -> Entry | None:
        return make_entry(
            link=(self.is_self and self.permalink) or self.url or self.permalink or "",
            base_url=SITE,
            title=api.literal(self.title),
            summary=api.literal(self.selftext),
            guid=self.id,
            published_at=self.created_utc,
            author=None if self.author == "[deleted]" else self.author,
            engagement=self.score and max(self.score, 0),
        )


class _Listing(api.Shape):
    children: list[Any] = Field(validation_alias=AliasPath("data", "children"))
    after: Maybe[str] = Field(None, validation_alias=AliasPath("data", "after"))


class Reddit(api.ApiSource):
    origin = "https://oauth.reddit.com"
    kind: str = "reddit"
    subreddit: Annotated[Text, AfterValidator(_subreddit)] = Field(description="A name, or several joined by +.")
    client_id: Secret = Field(description="The id of your own registered application.")
    client_secret: Secret = Field(description="That application's secret.")
    sort: Literal["top", "hot", "new"] = Field("top", description="Which listing to read; `top` is the day's.")
    user_agent: Text = Field(
        "server:newsposts:0.1 (news monitor)", description="Reddit asks for one that names your account."
    )
    max_pages: api.MaxPages = 3

    @property
    def subject(self) -> Sequence[str | None]:
        return [self.subreddit, None if self.sort == "top" else self.sort]

    @property
    def address(self) -> str:
        return self.url(f"/r/{self.subreddit}/{self.sort}")

    def problem(self, page: "Page") -> api.SourceProblem | None:
        if "/subreddits/search" in page.url:  # where Reddit redirects a name that it does not know
            return api.SourceProblem("failed", f"there is no subreddit r/{self.subreddit}")
        return api.refused_grant(page) or super().problem(page)

    async def page(self, visit: api.ApiVisit, position: str | None) -> api.Results:
        if position is None:
            pair = f"{self.client_id.get_secret_value()}:{self.client_secret.get_secret_value()}"
            remember(basic := base64.b64encode(pair.encode()).decode())
            visit.headers |= {"User-Agent": self.user_agent, "Authorization": f"Basic {basic}"}
            await visit.sign_in(self.url("/api/v1/access_token", origin=SITE), {"grant_type": "client_credentials"})
        query = {"t": "day" if self.sort == "top" else None, "limit": 100, "raw_json": 1, "after": position}
        reply = api.parse(_Listing, await visit.get(self.url(f"/r/{self.subreddit}/{self.sort}", query)))
        return api.results(_Post, [dig(child, "data") for child in reply.children], reply.after)
