"""The base of every settings model, the value types they share, and the settings that all stages read."""

import difflib
import ipaddress
from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import Annotated, Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, model_validator
from pydantic_core import PydanticCustomError

from newsposts_dagster.core import secrets
from newsposts_dagster.core.clock import parse_duration
from newsposts_dagster.core.errors import Refused


def suggest(word: str, valid: Iterable[str]) -> str:
    """The end of an error message about a misspelt word."""
    choices = sorted(valid)
    by_spelling = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.lower(), by_spelling, n=1):
        return f'did you mean "{by_spelling[nearest[0]]}"?'
    return f"choose from {', '.join(choices)}" if 0 < len(choices) <= 40 else "nothing here has that name"


def invalid(message: str, *place: str | int) -> PydanticCustomError:
    """An error that a model's validator pins on one of the model's own keys."""
    return PydanticCustomError("invalid", "{message}", {"message": message, "place": place})


def require_distinct(values: Iterable[str | None], what: str, key: str) -> None:
    for value, times in Counter(filter(None, values)).items():
        if times > 1:
            raise invalid(f'two {key} have the {what} "{value}"', key)


def _duration(value: object) -> object:
    return value if isinstance(value, timedelta) else parse_duration(str(value))


def _secret(value: SecretStr) -> SecretStr:
    text = value.get_secret_value().strip()
    if not text:
        raise ValueError("is empty")
    if not text.isprintable():
        raise ValueError("holds a line break or another control character")
    secrets.remember(text)
    return SecretStr(text)


def _web_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a full address, starting with https://")
    return url.strip()


def _service_url(url: str) -> str:
    parts = urlsplit(_web_url(url))
    host = parts.hostname or ""
    try:
        local = ipaddress.ip_address(host).is_private
    except ValueError:
        local = "." not in host or host.endswith((".localhost", ".local", ".internal"))
    if parts.scheme == "http" and not local:
        raise ValueError("must start with https://, since credentials are sent to it")
    return url.strip().rstrip("/")


def _timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'unknown time zone "{name}"; {suggest(name, available_timezones())}') from None
    return name


Duration = Annotated[timedelta, BeforeValidator(_duration)]
Secret = Annotated[SecretStr, AfterValidator(_secret)]
WebUrl = Annotated[str, AfterValidator(_web_url)]
ServiceUrl = Annotated[str, AfterValidator(_service_url)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Words = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key in given:
            if ":" in str(key):  # what follows may be a secret, so it is not repeated
                raise invalid(f'put a space after "{str(key).partition(":")[0]}:"')
            if key not in cls.model_fields:
                raise invalid(f"unknown key; {suggest(str(key), cls.model_fields)}", key)
        return {key: value for key, value in given.items() if value is not None}  # a bare `key:` is left out


class Editor(Settings):
    name: Name = Field(description="As given to `--as`, and shown on cards and labels.")
    slack: str | None = Field(None, description="The editor's Slack member id, such as U0123456789.")
    email: str | None = Field(None, description="Where `newsposts signin EDITOR --email` and review emails go.")
    email_reviews: bool = Field(False, description="Send this editor each review as an email.")


class General(Settings):
    since: date | None = Field(None, description="The first partition. Default: the day of the first run.")
    timezone: Annotated[str, AfterValidator(_timezone)] = Field(
        "UTC", description="For hours, slots and days, such as `Europe/London`."
    )
    max_age: Duration = Field(timedelta(hours=24), description="Older stories are neither drafted nor sent.")
    trusted_hosts: Words = Field([], description="Private hosts that links in feeds may point to.")
    public_url: WebUrl | None = Field(None, description="Where others reach this installation.")
    editors: list[Editor] = Field([], description="The only people who can decide.")

    @model_validator(mode="after")
    def _distinct_editors(self) -> "General":
        require_distinct((editor.name for editor in self.editors), "name", "editors")
        require_distinct((editor.slack for editor in self.editors), "Slack id", "editors")
        return self

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def local(self, time: datetime) -> str:
        """A time as editors read it."""
        return time.astimezone(self.zone).strftime("%a %d %b %H:%M %Z")

    def own_host(self, source: str) -> str | None:
        """The host of the source with this name. Its links may point there even if it is private."""
        return None

    def require_editor(self, name: str) -> None:
        names = [editor.name for editor in self.editors]
        if name not in names:
            raise Refused(f'"{name}" is not an editor; {suggest(name, names)}')
