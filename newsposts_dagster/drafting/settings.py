"""The settings that drafting reads."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PrivateAttr

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.clients.model.settings import ModelSettings, WithModel
from newsposts_dagster.core.settings import Name, Secret, ServiceUrl, Settings
from newsposts_dagster.store.learning_settings import WithLearning


class Photos(Settings):
    provider: Literal["pexels", "unsplash"] = Field(description="The stock library.")
    api_key: Secret = Field(description="The API key of Pexels, or the access key of Unsplash.")
    api_url: ServiceUrl | None = Field(None, description="Default: the provider's own.")


def prompts_folder(home: Path, newsroom: str | None = None) -> Path:
    return home / "prompts" / "newsrooms" / newsroom if newsroom else home / "prompts"


class ArticleSettings(Settings):
    per_poll: int = Field(2, ge=1, description="The most stories that one poll tries an article for, best first.")
    words: int = Field(400, ge=50, le=2000, description="The longest body that the model is asked for.")
    photos: Photos | None = Field(None, description="Where lead images come from. Default: articles have none.")
    source_image: bool = Field(False, description="Prefer the source page's own image. You need the right to use it.")


class GroundingSettings(Settings):
    verify: bool = Field(True, description="Have a model read each model draft and each edit against its source.")
    model: Name | None = Field(None, description="The verifier's model, on the first server. Default: `model.name`.")


class DraftingSettings(ChannelSettings, WithModel, WithLearning):
    grounding: GroundingSettings = Field(GroundingSettings(), description="The verifier, wherever there is a `model`.")
    articles: ArticleSettings = Field(ArticleSettings(), description="For channels that take articles.")
    article_length: int = Field(8000, ge=200, description="The most characters of an article that the model reads.")

    _home: Path | None = PrivateAttr(None)

    @property
    def home(self) -> Path | None:
        return self._home

    @property
    def prompt_folders(self) -> list[Path]:
        """Where the user's prompt files are. The first folder that has a file wins."""
        return [prompts_folder(self.home)] if self.home else []

    @property
    def verifier(self) -> ModelSettings | None:
        """The model that verifies drafts, if any does."""
        if self.model is None or not self.grounding.verify:
            return None
        return self.model.only(self.grounding.model) if self.grounding.model else self.model

    @property
    def other_models(self) -> list[str]:
        own = self.grounding.model if self.grounding.verify else None
        return [*super().other_models, *([own] if own else [])]

    def at_home(self, home: Path) -> Self:
        moved = self.model_copy()
        moved._home = home
        return moved
