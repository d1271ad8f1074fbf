"""Turns a `kind` into its class, importing only the platforms in use."""

import functools
import pkgutil

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.core.settings import suggest

KINDS = {
    "bluesky": "newsposts_dagster.channels.bluesky:Bluesky",
    "facebook": "newsposts_dagster.channels.facebook:Facebook",
    "linkedin": "newsposts_dagster.channels.linkedin:LinkedIn",
    "instagram": "newsposts_dagster.channels.instagram:Instagram",
    "site": "newsposts_dagster.channels.site:Site",
    "youtube": "newsposts_dagster.channels.youtube:YouTube",
    "wordpress": "newsposts_dagster.channels.wordpress:WordPress",
    "x": "newsposts_dagster.channels.x:X",
    "mastodon": "newsposts_dagster.channels.mastodon:Mastodon",
    "outbox": "newsposts_dagster.channels.outbox:Outbox",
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
