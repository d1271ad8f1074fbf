"""Product Hunt's launches of the last day."""

import json
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from pydantic import AliasPath, Field, model_validator

from newsposts_dagster.channels.toolkit.responses import dig
from newsposts_dagster.core.clock import now, retry_after
from newsposts_dagster.core.settings import Duration, Secret, invalid
from newsposts_dagster.ingest.entry import Entry, make_entry
from newsposts_dagster.ingest.sources import api
from newsposts_dagster.ingest.sources.api import Maybe, Text, Time

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Page

WINDOW = timedelta(days=1)
_FIELDS = (
    "edges { node { id name tagline description url votesCount createdAt user { name } } }"
    " pageInfo { hasNextPage endCursor }"
)


class _Launch(api.Row):
    id: Maybe[str] = None
    name: Text
    url: str
    tagline: Maybe[str] = None
    description: Maybe[str] = None
    votes: Maybe[float] = Field(None, alias="votesCount")
    created_at: Maybe[Time] = Field(None, alias="createdAt")
    hunter: Maybe[str] = Field(None, validation_alias=AliasPath("user", "name"))

    def entry(self) -> Entry | None:
        return make_entry(
            link=self.url,
            title=api.literal(f"{self.name}: {self.tagline}" if self.tagline else self.name),
            summary=api.literal(self.description),
            guid=self.id,
            published_at=self.created_at,
            author=None if self.hunter == "[REDACTED]" else self.hunter,  # what most applications are given
            engagement=self.votes,
        )


class _Launches(api.Shape):
    edges: list[Any] = Field(validation_alias=AliasPath("data", "posts", "edges"))
    more: Maybe[bool] = Field(None, validation_alias=AliasPath("data", "posts", "pageInfo", "hasNextPage"))
    end: Maybe[str] = Field(None, validation_alias=AliasPath("data", "posts", "pageInfo", "endCursor"))


class ProductHunt(api.ApiSource):
    origin = "https://api.producthunt.com"
    kind: str = "producthunt"
    topic: Text | None = Field(None, description="A topic's slug, such as artificial-intelligence. Default: all.")
    token: Secret | None = Field(None, description="A developer token.")
    client_id: Secret | None = Field(None, description="An application's key, in place of `token`.")
    client_secret: Secret | None = Field(None, description="That application's secret.")
    every: Duration | None = Field(timedelta(hours=1), description="Default: 1h.")

    @model_validator(mode="after")
    def _has_credentials(self) -> "ProductHunt":
        if not self.token and not (self.client_id and self.client_secret):
            raise invalid("Product Hunt needs your own `token`, or `client_id` and `client_secret`")
        return self

    @property
    def subject(self) -> Sequence[str | None]:
        return [self.topic]

    @property
    def address(self) -> str:
        return self.url("/v2/api/graphql", {"topic": self.topic})

    def problem(self, page: "Page") -> api.SourceProblem | None:
        error = dig(api.document(page), "errors", 0)
        if dig(error, "error") == "rate_limit_reached" or page.status == 429:
            # A query can cost more points than are left, so the reset counts even when some remain.
            seconds = dig(error, "details", "reset_in") or page.headers.get("X-Rate-Limit-Reset")
            return api.SourceProblem(
                "throttled", api.complaint(page), api.asked_wait(page) or retry_after(str(seconds), now())
            )
        if dig(error, "error") == "invalid_oauth_token":
            return api.SourceProblem("unauthorised", api.complaint(page))
        return api.refused_grant(page) or super().problem(page)

    async def page(self, visit: api.ApiVisit, position: str | None) -> api.Results:
        if self.token:
            visit.headers["Authorization"] = f"Bearer {self.token.get_secret_value()}"
        elif position is None and self.client_id and self.client_secret:
            grant = {
                "client_id": self.client_id.get_secret_value(),
                "client_secret": self.client_secret.get_secret_value(),
                "grant_type": "client_credentials",
            }
            await visit.sign_in(self.url("/v2/oauth/token"), json.dumps(grant).encode())
        given = {"postedAfter": f"{visit.started - WINDOW:%Y-%m-%dT%H:%M:%SZ}", "topic": self.topic, "after": position}
        # A JSON string is a GraphQL string.
        arguments = ", ".join(f"{name}: {json.dumps(value)}" for name, value in given.items() if value)
        query = f"{{ posts(first: 20, order: VOTES, {arguments}) {{ {_FIELDS} }} }}"
        page = await visit.get(self.url("/v2/api/graphql"), post=json.dumps({"query": query}).encode())
        reply = api.parse(_Launches, page)
        return api.results(_Launch, [dig(edge, "node") for edge in reply.edges], reply.more and reply.end)
