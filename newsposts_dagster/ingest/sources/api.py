"""Base classes for sources that read a named service: URLs, error statuses, validation of replies, and paging."""

import html
import json
import time
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeVar
from urllib.parse import urlencode, urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WrapValidator

from newsposts_dagster.channels.toolkit.responses import dig
from newsposts_dagster.core.clock import now, retry_after
from newsposts_dagster.core.settings import Secret, ServiceUrl
from newsposts_dagster.core.text import count, explain, one_line, shorten
from newsposts_dagster.ingest.entry import Entry
from newsposts_dagster.ingest.sources.base import Cursor, Reading, Source, SourceOutcome

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Fetcher, Page

MAX_BYTES = 10_000_000
PAGING_SECONDS = 10  # after this long no further page is asked for, so a slow service cannot hold up the poll
_REFUSED_GRANTS = ("invalid_client", "invalid_grant", "unauthorized_client", "access_denied", "401", "403")


def _or_none(value: Any, validate: Callable[[Any], Any]) -> Any:
    try:
        return validate(value)
    except (ValidationError, OverflowError):
        return None


def _utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


T = TypeVar("T")
Maybe = Annotated[T | None, WrapValidator(_or_none)]  # a detail that is absent or odd is no reason to lose a story
Time = Annotated[datetime, AfterValidator(_utc)]
Text = Annotated[str, Field(min_length=1), BeforeValidator(lambda text: one_line(text) if type(text) is str else text)]
MaxPages = Annotated[int, Field(ge=1, le=10, description="The most pages that one poll reads.")]


class Shape(BaseModel):
    """The part of a reply that is used."""

    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)


class Row(Shape):
    """One result in a service's list."""

    @property
    def wanted(self) -> bool:
        return True

    @abstractmethod
    def entry(self) -> Entry | None:
        """None when its link is unusable."""


class _Grant(Shape):
    access_token: Secret


S = TypeVar("S", bound=BaseModel)


class SourceProblem(Exception):
    """Ends a poll with one of the outcomes that are problems."""

    def __init__(self, outcome: SourceOutcome, message: str, until: datetime | None = None) -> None:
        super().__init__(explain(message))
        self.outcome, self.until = outcome, until


@dataclass(frozen=True)
class Results:
    """One page of a service's results."""

    entries: Sequence[Entry]
    malformed: int = 0
    following: str | None = None  # the next page's number or cursor


def results(row: type[Row], given: Sequence[Any], following: object = None) -> Results:
    """Each result is checked alone, so a malformed one costs only itself."""
    rows: list[Row | None] = [_or_none(each, row.model_validate) for each in given]
    entries = [each.entry() if each else None for each in rows if each is None or each.wanted]
    return Results(list(filter(None, entries)), entries.count(None), str(following) if following and given else None)


def literal(text: str | None) -> str:
    """Plain text, for where HTML is expected."""
    return html.escape(text or "", quote=False)


def tagless(text: str | None) -> str:
    """Text that may hold entities but never tags, for where HTML is expected."""
    return (text or "").replace("<", "&lt;")


def document(page: "Page") -> Any:
    """The body as JSON, or None."""
    try:
        return json.loads(page.body)
    except (ValueError, RecursionError):
        return None


def complaint(page: "Page") -> str:
    """The status, with the service's own words if it gave any."""
    body = document(page)
    places = (("error", "message"), ("errors", 0, "message"), ("errors", 0, "error"), ("message",), ("error",))
    words = next((said for place in places if isinstance(said := dig(body, *place), str)), None)
    return f"HTTP {page.status}: {words}" if words else f"HTTP {page.status}"


def quota_reset(page: "Page") -> datetime | None:
    """When the quota returns, if the headers say that it is used up."""
    for prefix in ("X-RateLimit", "X-Rate-Limit"):
        try:
            left, reset = float(page.headers[f"{prefix}-Remaining"]), float(page.headers[f"{prefix}-Reset"])
        except (KeyError, ValueError):
            continue
        if left < 1:  # GitHub's reset is a Unix time; the others' is seconds from now
            return retry_after(str(reset - time.time() if reset > 1e9 else reset), now())
    return None


def asked_wait(page: "Page") -> datetime | None:
    return retry_after(page.headers.get("Retry-After"), now()) or quota_reset(page)


class Service(Source):
    """A source at a named service."""

    origin: ClassVar[str]
    api_url: ServiceUrl | None = Field(None, description="Replaces every host of the service.")

    @property
    @abstractmethod
    def subject(self) -> Sequence[str | None]:
        """The settings that tell this source from others of its kind."""

    @property
    def label(self) -> str:
        return self.name or shorten(" ".join(filter(None, (self.kind, *self.subject))), 200)

    def url(self, path: str, query: Mapping[str, object] | None = None, origin: str | None = None) -> str:
        base = self.api_url or origin or self.origin
        path = path.removeprefix(f"{urlsplit(base).path}/")  # `api_url` may already end in /api/v1
        given = urlencode({name: value for name, value in (query or {}).items() if value is not None})
        return f"{base}/{path.lstrip('/')}{'?' if given else ''}{given}"


class ApiSource(Service):
    """A service that lists its results page by page."""

    max_pages: MaxPages = 5
    min_engagement: float = Field(0, ge=0, description="A story is left until it has this many points, stars or votes.")

    @abstractmethod
    async def page(self, visit: "ApiVisit", position: str | None) -> Results:
        """The first page, or the one that the page before it named."""

    def problem(self, page: "Page") -> SourceProblem | None:
        """The problem that a reply reports, or None if it succeeded."""
        if page.status == 200:
            return None
        wait = asked_wait(page)
        if page.status == 429 or (page.status in (403, 503) and wait):
            return SourceProblem("throttled", complaint(page), wait)
        return SourceProblem("unauthorised" if page.status in (401, 403) else "failed", complaint(page))

    async def read(self, fetcher: "Fetcher", cursor: Cursor) -> Reading:
        return await ApiVisit(self, fetcher).collect()


@dataclass
class ApiVisit:
    """The requests of one poll of one source."""

    source: ApiSource
    fetcher: "Fetcher"
    cursor: Cursor = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)  # sent with each request; credentials live only here
    notes: list[str] = field(default_factory=list)
    spent_until: datetime | None = None  # set when the quota is used up
    started: datetime = field(default_factory=now)

    async def get(
        self, url: str, headers: Mapping[str, str] | None = None, post: Mapping[str, str] | bytes | None = None
    ) -> "Page":
        from newsposts_dagster.clients.http.fetch import FetchError

        sent = self.headers | dict(headers or {})
        if isinstance(post, bytes):
            sent["Content-Type"] = "application/json"
        try:
            page = await self.fetcher.get(
                url, own_host=urlsplit(url).hostname, headers=sent, max_bytes=MAX_BYTES, post=post
            )
        except FetchError as error:
            raise SourceProblem("failed", str(error)) from None
        if problem := self.source.problem(page):
            raise problem
        self.spent_until = quota_reset(page)
        return page

    async def sign_in(self, url: str, post: Mapping[str, str] | bytes) -> None:
        """Trade client credentials for a token, which lasts for this poll and is never stored."""
        page = await self.get(url, post=post)
        self.headers["Authorization"] = f"Bearer {parse(_Grant, page).access_token.get_secret_value()}"

    async def collect(self) -> Reading:
        """Read pages up to the limits. A problem on a later page keeps the entries of the earlier ones."""
        found: dict[tuple[str | None, str], Entry] = {}
        positions: list[str | None] = [None]
        malformed, problem = 0, None
        try:
            while len(positions) <= self.source.max_pages:
                page = await self.source.page(self, positions[-1])
                found |= {(entry.guid, entry.link): entry for entry in page.entries}
                malformed += page.malformed
                if page.following in positions or self.spent_until:
                    break
                if (now() - self.started).total_seconds() > PAGING_SECONDS:
                    self.notes.append(f"stopped after {count(len(positions), 'page')}, as the service is slow")
                    break
                positions.append(page.following)
        except SourceProblem as raised:
            problem = raised
        if malformed:
            self.notes.append(f"skipped {count(malformed, 'malformed entry', 'malformed entries')}")
            problem = problem or (None if found else SourceProblem("failed", "no entry has the documented shape"))
        least = self.source.min_engagement
        entries = [entry for entry in found.values() if entry.engagement is None or entry.engagement >= least]
        reading = Reading("new" if entries else "empty", entries, retry_after=self.spent_until)
        if problem:
            reading = replace(reading, outcome=problem.outcome, retry_after=problem.until or self.spent_until)
        return replace(reading, error="; ".join(map(str, filter(None, (problem, *self.notes)))) or None)


def refused_grant(page: "Page") -> SourceProblem | None:
    """OAuth refuses client credentials with 400 or 401, and Reddit also with 200."""
    if page.url.endswith("token") and (error := str(dig(document(page), "error"))) in _REFUSED_GRANTS:
        return SourceProblem(
            "unauthorised", f"the credentials were refused ({error}); check client_id and client_secret"
        )
    return None


def parse(shape: type[S], page: "Page") -> S:
    """A 200 proves nothing: outages, consent pages and errors all arrive under it."""
    if (body := document(page)) is None:
        what = "an HTML page" if page.body.lstrip().startswith(b"<") else "something else"
        raise SourceProblem("failed", f"expected JSON, and got {what}")
    try:
        return shape.model_validate(body)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"])) or "the top level"
        raise SourceProblem(
            "failed", f"the reply is not of the documented shape, at {place} ({complaint(page)})"
        ) from None
