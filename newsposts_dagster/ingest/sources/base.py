"""The base class of every kind of source, and the result of polling one."""

import functools
import hashlib
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field

from newsposts_dagster.core.secrets import AddressSecrets, secrets_in
from newsposts_dagster.core.settings import Name, Period, Settings, Words
from newsposts_dagster.ingest.entry import Entry
from newsposts_dagster.ingest.push.hub_links import Offer

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Fetcher

Cursor = dict[str, Any]
SourceOutcome = Literal["new", "unchanged", "empty", "throttled", "unauthorised", "failed"]
PROBLEMS = ("throttled", "unauthorised", "failed")
PUSHED = "pushed"  # a key that the cursor has, for one poll, when a ping asked for it: no cache may answer


@dataclass(frozen=True)
class Reading:
    """One poll of one source. `new` becomes `unchanged` if every entry turns out to be known."""

    outcome: SourceOutcome
    entries: Sequence[Entry] = ()
    cursor: Cursor | None = None  # None keeps the stored one
    error: str | None = None
    retry_after: datetime | None = None
    http_status: int | None = None  # of a feed's refusal
    lasting: bool = False  # a failure that will not pass by itself, so it is worth an alert at once


class Source(Settings):
    kind: str = Field(description="One of the kinds below. Default: `feed`.")
    name: Name | None = Field(None, description="Default: taken from the address.")
    every: Period | None = Field(None, description="Default: `poll_every`, or else by how often it publishes.")
    include: Words = Field([], description="Only entries with one of these in their text, categories or author go on.")
    exclude: Words = Field([], description="Filters entries with one of these in their text, categories or author.")
    weight: float = Field(1, gt=0, le=1000, description="Multiplies the score of this source's stories.")

    is_feed: ClassVar[bool] = False  # a publisher's own list, as opposed to a search or an aggregator

    @property
    @abstractmethod
    def address(self) -> str:
        """What is polled, as a URL."""

    @property
    @abstractmethod
    def label(self) -> str:
        """The name, or one made from the settings."""

    @property
    def plain_label(self) -> str:
        """The label with nothing masked for merely looking like a token."""
        return self.label

    def named(self, name: str) -> Self:
        copy = self.model_copy(update={"name": name})
        vars(copy).pop("label", None)  # a kind may cache it
        return copy

    @property
    def host(self) -> str | None:
        """The user configured it, so it may be a private address."""
        return urlsplit(self.address).hostname

    @functools.cached_property
    def address_digest(self) -> str:
        """What is stored in place of the address, which may hold a secret."""
        return hashlib.sha256(self.address.encode()).hexdigest()[:16]

    @functools.cached_property
    def secrets(self) -> AddressSecrets:
        return secrets_in(self.address)

    @property
    def google_news_url(self) -> str | None:
        """Where to ask about this source's Google News links, if not at the link's own host."""
        return None

    def offer(self, cursor: Cursor) -> Offer | None:
        """Where this source can be subscribed to, by WebSub."""
        return Offer(*cursor["websub"]) if "websub" in cursor else None

    @abstractmethod
    async def read(self, fetcher: "Fetcher", cursor: Cursor) -> Reading:
        """Poll once. An exception is recorded as this source's failure."""
