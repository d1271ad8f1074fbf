"""The settings that drafting reads."""

from pathlib import Path
from typing import Self

from pydantic import Field, PrivateAttr

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.model import WithModel


class DraftingSettings(ChannelSettings, WithModel):
    article_length: int = Field(8000, ge=200, description="The most characters of an article that the model reads.")

    _home: Path | None = PrivateAttr(None)

    @property
    def home(self) -> Path | None:
        """The folder that holds the user's `prompts/`."""
        return self._home

    def at_home(self, home: Path) -> Self:
        moved = self.model_copy()
        moved._home = home
        return moved
