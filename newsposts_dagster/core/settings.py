"""The base of every settings model, and the value types that they share."""

import difflib
import ipaddress
import math
import re
from collections import Counter
from collections.abc import Iterable
from datetime import date, timedelta
from typing import Annotated, Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from newsposts_dagster.core import secrets
from newsposts_dagster.core.clock import parse_duration

LARGEST_NUMBER = 2**63 - 1  # that Postgres takes
DATE_FORM = "must be a date written year first, like 2027-03-01"

_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False, "none": False}


def suggest(word: str, valid: Iterable[str]) -> str:
    """The end of an error message about a misspelt word."""
    choices = sorted(valid)
    by_spelling = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.lower(), by_spelling, n=1):
        return f'did you mean "{by_spelling[nearest[0]]}"?'
    return f"choose from {', '.join(choices)}" if 0 < len(choices) <= 40 else "nothing here has that name"


def invalid(message: str, *place: str | int) -> PydanticCustomError:
    """An error from a model's validator, reported at the line of one of the model's keys."""
    return PydanticCustomError("invalid", "{message}", {"message": message, "place": place})


def require_distinct(values: Iterable[str | None], what: str, key: str) -> None:
    for value, times in Counter(filter(None, values)).items():
        if times > 1:
            raise invalid(f'two {key} have the {what} "{value}"', key)


def as_switch(given: object) -> bool | None:
    """The boolean for `yes`, `off` and the like. None for anything else."""
    return _SWITCH.get(str(given).strip().lower()) if isinstance(given, str | bool) else None


def _duration(value: object) -> object:
    if isinstance(value, timedelta):
        return value
    if "M" in (text := str(value).strip()):
        raise ValueError(f'"{text}" could be minutes or months; write it like 90m or 30d')
    return timedelta(0) if text == "0" else parse_duration(text)


def _not_zero(duration: timedelta) -> timedelta:
    if not duration:
        raise ValueError("must be longer than 0s")
    return duration


def _name(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty")
    if len(text.strip().splitlines()) > 1:
        raise ValueError("must be one line")
    return text


def _prose(text: str) -> str:
    if as_switch(text) is not None or (text.strip() and not any(map(str.isalpha, text))):
        raise ValueError(f'takes a description in words, not "{text}"; leave it out to have none')
    return text


def _listed(given: object) -> object:
    if isinstance(given, str) and re.search(r"(?<!\d),|,(?!\d)", given):
        raise ValueError('holds a comma; write a list as [one, two], or a single phrase as ["one, two"]')
    return [given] if isinstance(given, str) else given


def _language(written: str) -> str | None:
    """BCP 47, spelt as the platforms take it."""
    if not (tag := written.strip()):
        return None
    import langcodes

    if as_switch(tag) or not langcodes.tag_is_valid(tag) or not langcodes.Language.get(tag).language:
        raise ValueError(f'"{tag}" is not a language tag; write it like en, de or pt-BR')
    standard = langcodes.standardize_tag(tag)
    # The standard turns Tagalog's `tl` into `fil`, but some platforms know only the codes of two letters.
    return standard if len(standard.partition("-")[0]) == 2 else str(langcodes.Language.get(tag, normalize=False))


def _slack_id(initials: str, fault: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(f"[{initials}][A-Z0-9]{{2,}}", text.strip()):
            raise ValueError(fault)
        return text.strip()

    return AfterValidator(check)


def _host(written: str) -> str:
    host = written.strip().lower()
    try:
        return str(ipaddress.ip_address(host.strip("[]")))
    except ValueError:
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)*\.?(:\d{1,5})?|[\da-f:]+:\d{1,5}", host):
            raise ValueError("must be one host's name or IP address alone, such as wiki.internal") from None
    return host


def _secret(value: SecretStr) -> SecretStr:
    text = value.get_secret_value().strip()
    if not text:
        raise ValueError("is empty")
    if not text.isprintable():
        raise ValueError("holds a line break or another control character")
    secrets.remember(text)
    return SecretStr(text)


def _web_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:  # its words would repeat a password that was taken for the port
        raise ValueError("has a host or port that cannot be read; percent-encode any / ? # in a password") from None
    if not whole:
        raise ValueError("must be a full address, starting with https://")
    if re.search(r"[\s,]", parts.hostname or "") or re.search(r"\shttps?://|[\r\n\t]", url.strip()):
        raise ValueError("must be one address, with no space in its host")
    return url.strip()


def _base_url(url: str) -> str:
    if re.search("[?#]", _web_url(url)):
        raise ValueError("must end before any ? or #, since paths are added to it")
    return url.strip()


def _service_url(url: str) -> str:
    parts = urlsplit(_base_url(url))
    host = parts.hostname or ""
    try:
        local = ipaddress.ip_address(host).is_private
    except ValueError:
        local = "." not in host or host.endswith((".localhost", ".local", ".internal"))
    if parts.scheme == "http" and not local:
        raise ValueError("must start with https://, since credentials are sent to it")
    return url.strip().rstrip("/")


def _secret_url(value: SecretStr) -> SecretStr:
    """An address that is itself a credential. Only its tokens are masked, since a story's link may begin as it does."""
    url = _web_url(value.get_secret_value()).partition("#")[0]
    _service_url(url.partition("?")[0])
    for part in secrets.secrets_in(url).likely:
        secrets.remember(part)
    return SecretStr(url)


def _timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'unknown time zone "{name}"; {suggest(name, available_timezones())}') from None
    return name


Timezone = Annotated[str, AfterValidator(_timezone)]
Duration = Annotated[timedelta, BeforeValidator(_duration)]
Period = Annotated[Duration, AfterValidator(_not_zero)]
Secret = Annotated[SecretStr, AfterValidator(_secret)]
WebUrl = Annotated[str, AfterValidator(_web_url)]
BaseUrl = Annotated[str, AfterValidator(_base_url)]
ServiceUrl = Annotated[str, AfterValidator(_service_url)]
SecretUrl = Annotated[SecretStr, AfterValidator(_secret_url)]
Name = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_name)]
Prose = Annotated[str, AfterValidator(_prose)]
Words = Annotated[list[Annotated[str, AfterValidator(_name)]], BeforeValidator(_listed)]
Hosts = Annotated[list[Annotated[str, AfterValidator(_host)]], BeforeValidator(_listed)]
Language = Annotated[str, AfterValidator(_language)]
SlackMember = Annotated[
    str,
    _slack_id("UW", "must be a member id, such as U0123456789; in Slack, open the profile and choose Copy member ID"),
]
SlackChannel = Annotated[
    str,
    _slack_id(
        "CGD", "must be the channel's id, such as C0123456789; Slack shows it at the foot of the channel's details"
    ),
]


def _reject_surprising_conversion(given: object, value: object) -> None:
    """Refuses a value that pydantic accepts, but converts to something that the user did not mean."""
    written = str(given).strip() if isinstance(given, str | int | float) else ""
    if type(value) is date and written and not re.match(r"[12]\d{3}-", written):
        raise ValueError(DATE_FORM)  # a number would be seconds since 1970
    if isinstance(value, bool) or not isinstance(value, int | float):
        return
    if isinstance(given, bool) or abs(value) > LARGEST_NUMBER or math.isnan(value):
        raise ValueError("must be an ordinary number")
    if isinstance(value, int) and re.fullmatch(r"\d+\.000", written):
        raise ValueError(f'"{written}" could be {value} or {value}000; write it without the dot')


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

    @field_validator("*", mode="wrap")
    @classmethod
    def _convert_strictly(cls, given: Any, convert: ValidatorFunctionWrapHandler, about: ValidationInfo) -> Any:
        try:
            value = convert(given)
        except ValidationError as error:
            if [(each["type"], each["loc"]) for each in error.errors()] == [("string_pattern_mismatch", ())]:
                meaning = cls.model_fields[about.field_name or ""].description or ""
                raise invalid(f"is not in the right form. {meaning}".strip()) from None
            raise
        _reject_surprising_conversion(given, value)
        return value
