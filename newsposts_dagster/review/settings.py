"""The `review` and `slack` sections of the config."""

from datetime import datetime

from pydantic import Field, model_validator

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.settings import invalid
from newsposts_dagster.core.slack import SlackSettings
from newsposts_dagster.rules.workload import ReviewRules


class ReviewSettings(ChannelSettings):
    review: ReviewRules = Field(default_factory=ReviewRules)
    slack: SlackSettings | None = None

    def deadline(self) -> datetime:
        """For a review that is asked now."""
        return self.review.deadline(self.zone, now())

    @model_validator(mode="after")
    def _someone_can_approve(self) -> "ReviewSettings":
        if self.channels and not self.editors:
            raise invalid("nobody could approve a post; add one, such as `editors: [{name: desk}]`", "editors")
        return self
