"""Turns a `kind` into its class, importing only the platforms in use."""

import functools
import pkgutil

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.core.settings import suggest

KINDS = {
    "bluesky": "newsposts_dagster.channels.platforms.bluesky.channel:Bluesky",
    "facebook": "newsposts_dagster.channels.platforms.facebook.channel:Facebook",
    "linkedin": "newsposts_dagster.channels.platforms.linkedin.channel:LinkedIn",
    "instagram": "newsposts_dagster.channels.platforms.instagram:Instagram",
    "site": "newsposts_dagster.channels.platforms.site.channel:Site",
    "youtube": "newsposts_dagster.channels.platforms.youtube.channel:YouTube",
    "wordpress": "newsposts_dagster.channels.platforms.wordpress.channel:WordPress",
    "x": "newsposts_dagster.channels.platforms.x.channel:X",
    "mastodon": "newsposts_dagster.channels.platforms.mastodon:Mastodon",
    "telegram": "newsposts_dagster.channels.platforms.telegram:Telegram",
    "discord": "newsposts_dagster.channels.platforms.discord.channel:Discord",
    "threads": "newsposts_dagster.channels.platforms.threads:Threads",
    "webhook": "newsposts_dagster.channels.platforms.webhook.channel:Webhook",
    "outbox": "newsposts_dagster.channels.platforms.outbox.channel:Outbox",
}


@functools.cache
def channel_class(kind: str) -> type[Channel]:
    if kind not in KINDS and ":" not in kind:
        raise ValueError(f'unknown kind "{kind}"; {suggest(kind, KINDS)}')
    try:
        found = pkgutil.resolve_name(KINDS.get(kind, kind))
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f'cannot load "{kind}": {error}') from None
    if not (isinstance(found, type) and issubclass(found, Channel)):
        raise ValueError(f'"{kind}" is not a subclass of newsposts_dagster.channels.base.Channel')
    return found
