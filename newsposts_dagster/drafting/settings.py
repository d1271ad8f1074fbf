"""The settings that drafting reads."""

from pydantic import Field

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.model import WithModel


class DraftingSettings(ChannelSettings, WithModel):
    article_length: int = Field(8000, ge=200, description="The most characters of an article that the model reads.")

    def source_hosts(self) -> dict[str, str | None]:
        """The host of each configured source, by name. Its pages may be fetched even at a private address."""
        return {}
