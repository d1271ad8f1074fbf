"""The `channels` section of the config."""

import re
from typing import Annotated, Any

from pydantic import Field, PlainValidator, model_validator

from newsposts_dagster.channels.article_links import require_addresses
from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.kinds import KINDS, channel_class
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.content.clip import Plan
from newsposts_dagster.core.general_settings import General
from newsposts_dagster.core.settings import invalid

SHORTEST_ARTICLE = 200
SHORTEST_POST = ("News", "https://example.com/a")


def _channel(given: Any) -> Channel:
    if isinstance(given, Channel):
        return given
    if not isinstance(given, dict) or not isinstance(given.get("kind"), str):
        raise invalid(f"needs a kind; choose from {', '.join(sorted(KINDS))}")
    try:
        kind = channel_class(given["kind"])
    except ValueError as error:
        raise invalid(str(error), "kind") from None
    channel = kind.model_validate(given)
    _require_room(channel)
    return channel


def _require_room(channel: Channel) -> None:
    """Some post must be able to keep the channel's text rules."""
    rules = TextRules.of(channel)
    if rules.article:
        if rules.limit < SHORTEST_ARTICLE:
            raise invalid(f"counts {rules.unit}, and no article fits in under {SHORTEST_ARTICLE}", "max_length")
        return
    if "post" in channel.takes and (numbers := [tag for tag in rules.hashtags if tag.isdecimal()]):
        raise invalid(f"#{numbers[0]} would not work as a hashtag; for a limit, write the number alone", "hashtags")
    shortest = rules.laid_out(channel.template, SHORTEST_POST[0], "", SHORTEST_POST[1])
    if (needed := rules.length(shortest)) > rules.limit:
        fault = f"leaves no room for a post: one word, with the hashtags and link, takes {needed} {rules.unit}"
        key = "max_length" if channel.max_length else "template" if channel.template else "hashtags"
        raise invalid(f"{fault}, and the limit is {rules.limit}", key)
    if channel.template and (faults := rules.text_problems(shortest)):
        raise invalid(f"every post would be refused: {faults[0]}", "template")
    if rules.hashtags and (faults := rules.platform.faults(rules.finish(*SHORTEST_POST))):
        raise invalid(f"every post would be refused: {faults[0]}", "hashtags")


def asset_name(channel: str) -> str:
    """Dagster's names allow no hyphen."""
    return channel.replace("-", "_")


class ChannelSettings(General):
    channels: dict[str, Annotated[Channel, PlainValidator(_channel)]] = Field(
        {}, description="Where posts go, by name."
    )

    @model_validator(mode="after")
    def _usable_names(self) -> "ChannelSettings":
        by_asset: dict[str, str] = {}
        for name in self.channels:
            if not re.fullmatch(r"[A-Za-z0-9_-]{1,60}", name):
                raise invalid("a channel's name may hold up to 60 letters, digits, _ and -", "channels", name)
            if (twin := by_asset.setdefault(asset_name(name), name)) != name:
                raise invalid(f'is too like "{twin}"; rename one', "channels", name)
        require_addresses(self.channels)
        return self

    @model_validator(mode="after")
    def _reachable(self) -> "ChannelSettings":
        for name, channel in self.channels.items():
            if channel.fetches_files and not self.public_url:
                raise invalid("fetches each file from the desk, so the config needs `public_url`", "channels", name)
            channel.set_public(bool(self.public_url))
            if channel.attaches_story_image and channel.why_no_images:
                raise invalid(f"cannot be used, since {channel.why_no_images}", "channels", name, "images")
            for key, is_used in (("link_in", channel.link_in == "reply"), ("thread", channel.thread > 1)):
                if is_used and channel.why_no_replies:
                    raise invalid(f"needs replies, and {channel.why_no_replies}", "channels", name, key)
        return self

    @property
    def story_channels(self) -> dict[str, Channel]:
        """Those that take a story, as a post or as an article."""
        return {name: channel for name, channel in self.channels.items() if channel.takes & {"post", "article"}}

    def channels_for(self, sources: list[str]) -> dict[str, Channel]:
        """The channels fed by any of these sources, of those that take stories."""
        return {
            name: channel
            for name, channel in self.story_channels.items()
            if channel.sources is None or not set(sources).isdisjoint(channel.sources)
        }

    def channels_for_clip(self, plan: Plan, media_kind: str) -> dict[str, Channel]:
        """Those that take a `video` or an `image`, and that the clip's plan does not leave out."""
        taking = {name: channel for name, channel in self.channels.items() if media_kind in channel.takes}
        return {name: channel for name, channel in taking.items() if name in plan.only or not plan.only}
