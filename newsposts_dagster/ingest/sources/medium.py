"""The ten newest stories under a Medium tag."""

from collections.abc import Sequence
from typing import TYPE_CHECKING
from urllib.parse import quote

from pydantic import Field

from newsposts_dagster.ingest.sources import api
from newsposts_dagster.ingest.sources.base import Cursor, Reading
from newsposts_dagster.ingest.sources.feed import read_feed

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Fetcher


class Medium(api.Service):
    origin = "https://medium.com"
    kind: str = "medium"
    tag: api.Text = Field(description="A tag, such as machine-learning.")

    @property
    def subject(self) -> Sequence[str | None]:
        return [self.tag]

    @property
    def address(self) -> str:
        return self.url(f"/feed/tag/{quote('-'.join(self.tag.lstrip('#').lower().split()), safe='')}")

    async def read(self, fetcher: "Fetcher", cursor: Cursor) -> Reading:
        return await read_feed(fetcher, self.address, cursor)
