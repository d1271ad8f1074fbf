"""The `digest` section of the config."""

import re
from datetime import time
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from newsposts_dagster.clients.mail.settings import Mailbox, WithEmail, mailbox
from newsposts_dagster.clients.model.settings import WithModel
from newsposts_dagster.clients.slack.api import SlackSettings
from newsposts_dagster.core.settings import Name, Settings, SlackChannel, Words, invalid


def _time_of_day(given: object) -> object:
    if isinstance(given, time):
        return given
    if not (match := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", str(given).strip())):
        raise ValueError(f'"{given}" is not a time of day; write it like 07:00')
    return time(int(match[1]), int(match[2]))


class DigestRules(Settings):
    title: Name = Field("Daily digest", description="The heading, and the start of the subject.")
    stories: int = Field(10, ge=1, le=30, description="The most entries. Each is one event.")
    categories: Words = Field([], description="What the model may choose from. Default: it names its own.")
    send_at: Annotated[time, BeforeValidator(_time_of_day)] = Field(
        time(7), description="When the digest of the day before goes out, in `timezone`."
    )
    to: Annotated[list[Mailbox], BeforeValidator(lambda to: [to] if isinstance(to, str) else to)] = Field(
        [], description="Who gets it by email. Each gets a message of their own."
    )
    slack: SlackChannel | None = Field(None, description="The id of a Slack channel that gets it too.")

    @property
    def recipients(self) -> dict[str, str]:
        """By bare address, so that a changed name or spelling is not a second person."""
        return {mailbox(to).addr_spec.lower(): to for to in self.to}


class DigestSettings(WithModel, WithEmail):
    digest: DigestRules | None = Field(None, description="A daily digest of the top stories.")
    slack: SlackSettings | None = None

    @property
    def digest_rules(self) -> DigestRules:
        return self.digest or DigestRules()

    @model_validator(mode="before")
    @classmethod
    def _bare_key_turns_it_on(cls, given: Any) -> Any:
        return given | {"digest": {}} if isinstance(given, dict) and given.get("digest", {}) is None else given

    @model_validator(mode="after")
    def _can_be_sent(self) -> "DigestSettings":
        if self.digest and self.digest.to and not self.email:
            raise invalid("there is no way to send it; add `email`, with `from` and `smtp` or `resend`", "digest", "to")
        if self.digest and self.digest.slack and not self.slack:
            raise invalid("needs the `slack` section, for its token", "digest", "slack")
        return self
