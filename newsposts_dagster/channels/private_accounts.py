"""A destination or an account may hold a secret, such as a webhook's address. Such a value is kept only as a hash."""

import hashlib
import re

from pydantic import SecretStr

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.content.article import Article
from newsposts_dagster.core import secrets

_CONCEALED = re.compile("hidden:[0-9a-f]{16}")
_HAS_PATH = re.compile(r"\w+://[^/?]+[/?].")


def concealed(value: str) -> str:
    """As the SQL function of this name gives it."""
    return value if _CONCEALED.fullmatch(value) else f"hidden:{hashlib.sha256(value.encode()).hexdigest()[:16]}"


def is_same(one: str, other: str) -> bool:
    """Either may be concealed."""
    return concealed(one) == concealed(other)


def shown(channel: Channel, value: str) -> str:
    """The channel's destination or account, as it may be stored and shown."""
    if value == channel.kind:
        return value
    overlaps = len(value) >= secrets.SHORTEST and any(value in text or text in value for text in _own_texts(channel))
    private = secrets.is_private(value) or overlaps or (channel.is_third_party and "://" in value)
    return concealed(value) if private else value


def shown_destination(channel: Channel) -> str:
    return shown(channel, channel.destination)


def mask_addresses(channel: Channel) -> None:
    """Keeps a third-party channel's addresses out of error text, but for the one at which readers find its articles."""
    public = channel.url_of(Article("", "", "", "slug")) or ""
    for text in _own_texts(channel):
        if not public.startswith(text) and (_HAS_PATH.match(text) or secrets.is_private(text)):
            secrets.remember(text)


def _own_texts(channel: Channel) -> list[str]:
    """The settings that a third-party class adds. Nothing says which of them are secret."""
    values = (value for key, value in channel if key not in Channel.model_fields and channel.is_third_party)
    texts = (value.get_secret_value() if isinstance(value, SecretStr) else str(value) for value in values)
    return [text for text in texts if len(text) >= secrets.SHORTEST]
