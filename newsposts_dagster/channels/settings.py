"""The `channels` section of the config."""

import re
from typing import Annotated, Any

from pydantic import Field, PlainValidator, model_validator

from newsposts_dagster.channels.article_links import require_addresses
from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.kinds import KINDS, channel_class
from newsposts_dagster.core.settings import General, invalid
from newsposts_dagster.rules.identity import SUBMITTED


def _channel(given: Any) -> Channel:
    if isinstance(given, Channel):
        return given
    if not isinstance(given, dict) or not isinstance(given.get("kind"), str):
        raise invalid(f"needs a kind; choose from {', '.join(sorted(KINDS))}")
    try:
        kind = channel_class(given["kind"])
    except ValueError as error:
        raise invalid(str(error), "kind") from None
    return kind.model_validate(given)


def asset_name(channel: str) -> str:
    """Dagster's names allow no hyphen."""
    return channel.replace("-", "_")


class ChannelSettings(General):
    channels: dict[str, Annotated[Channel, PlainValidator(_channel)]] = Field(
        {}, description="Where posts go, by name."
    )

    @model_validator(mode="after")
    def _usable_names(self) -> "ChannelSettings":
        for name in self.channels:
            if not re.fullmatch(r"[A-Za-z0-9_-]{1,60}", name):
                raise invalid("a channel's name may hold up to 60 letters, digits, _ and -", "channels", name)
            if twins := [other for other in self.channels if other != name and asset_name(other) == asset_name(name)]:
                raise invalid(f'is too like "{twins[0]}"; rename one', "channels", name)
        require_addresses(self.channels)
        return self

    @model_validator(mode="after")
    def _reachable(self) -> "ChannelSettings":
        for name, channel in self.channels.items():
            if channel.fetches_files and not self.public_url:
                raise invalid("fetches each file from the desk, so the config needs `public_url`", "channels", name)
        return self

    def channels_for(self, sources: list[str]) -> dict[str, Channel]:
        """The channels fed by any of these sources, of those that take stories. One submitted by hand feeds all."""
        return {
            name: channel
            for name, channel in self.channels.items()
            if channel.takes & {"post", "article"}
            and (channel.sources is None or SUBMITTED in sources or not set(sources).isdisjoint(channel.sources))
        }
