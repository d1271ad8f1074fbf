"""The `review` and `slack` sections of the config."""

from datetime import timedelta

from pydantic import Field, model_validator

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.settings import Duration, Settings, invalid
from newsposts_dagster.core.slack import SlackSettings


class ReviewRules(Settings):
    timeout: Duration = Field(timedelta(hours=4), description="From when the editor is asked.")
    max_open: int = Field(25, ge=1, description="Nothing is drafted while this many stories wait for an editor.")


class ReviewSettings(ChannelSettings):
    review: ReviewRules = Field(default_factory=ReviewRules)
    slack: SlackSettings | None = None

    @model_validator(mode="after")
    def _someone_can_approve(self) -> "ReviewSettings":
        if self.channels and not self.editors:
            raise invalid("nobody could approve a post; add one, such as `editors: [{name: desk}]`", "editors")
        return self
