"""The settings that every stage reads: the editors, the time zone and the age limit."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from newsposts_dagster.core.roles import Role, reaches
from newsposts_dagster.core.settings import (
    BaseUrl,
    Hosts,
    Name,
    Period,
    Settings,
    SlackMember,
    Timezone,
    require_distinct,
)


class Editor(Settings):
    name: Name = Field(description="As given to `--as`, and shown on cards and labels.")
    role: Role = Field(
        "editor", description="A writer approves nothing, and a senior also what is reserved. See [roles](roles.md)."
    )
    slack: SlackMember | None = Field(None, description="The editor's Slack member id, such as U0123456789.")
    email: str | None = Field(None, description="Where `newsposts signin EDITOR --email` and review emails go.")
    email_reviews: bool = Field(False, description="Send this editor each review as an email.")
    newsrooms: list[str] | None = Field(
        None, min_length=1, description="The [newsrooms](newsrooms.md) that this editor works in. Default: all."
    )


class General(Settings):
    since: date | None = Field(None, description="The first partition. Default: the day of the first run.")
    timezone: Timezone = Field("UTC", description="For hours, slots and days, such as `Europe/London`.")
    max_age: Period = Field(timedelta(hours=24), description="Older stories are neither drafted nor sent.")
    trusted_hosts: Hosts = Field([], description="Private hosts that links in feeds may point to.")
    public_url: BaseUrl | None = Field(None, description="Where others reach this installation.")
    editors: list[Editor] = Field([], description="The only people who can decide.")

    @model_validator(mode="after")
    def _distinct_editors(self) -> "General":
        require_distinct((editor.name for editor in self.editors), "name", "editors")
        require_distinct((editor.slack for editor in self.editors), "Slack id", "editors")
        return self

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def has_roles(self) -> bool:
        """Otherwise all are equals, and nobody is offered a way to pass a draft on."""
        return any(editor.role != "editor" for editor in self.editors)

    def with_role(self, lowest: Role) -> list[Editor]:
        return [editor for editor in self.editors if reaches(editor.role, lowest)]

    def labelled(self, text: str) -> str:
        """For a message that goes where other newsrooms' do: with this one's name, if the home has several."""
        return text

    def local(self, time: datetime) -> str:
        """A time as editors read it."""
        return time.astimezone(self.zone).strftime("%a %d %b %H:%M %Z")

    def own_host(self, source: str) -> str | None:
        """The host of the source with this name. Its links may point there even if it is private."""
        return None
