"""Hands the Slack door what other stages own."""

import asyncio
from functools import partial

from newsposts_dagster.config import Config
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import BadUsage, Outage, Refused
from newsposts_dagster.core.text import explain
from newsposts_dagster.publishing.holds import set_paused
from newsposts_dagster.publishing.resolve import resolve
from newsposts_dagster.reports.trail import find_item
from newsposts_dagster.review.slack.door import Controls
from newsposts_dagster.rules.links import absolute, clean_link


def controls(config: Config) -> Controls:
    return Controls(
        find_item=lambda db, given: str(find_item(db, given).item_hash),
        set_paused=lambda db, channel, paused: set_paused(db, config, channel, paused),
        resolve=lambda db, editor, item_hash, channel, how: resolve(db, config, editor, item_hash, channel, how),
        submit=partial(_submit, config),
    )


async def _require_public(config: Config, link: str) -> None:
    """An editor in Slack has no access to this machine's network, and a link must not lend them any."""
    from newsposts_dagster.core.fetch import Fetcher, FetchError

    try:
        async with Fetcher(config.trusted_hosts) as fetcher:
            await fetcher.get(link, body=False)
    except FetchError as error:
        raise Refused(f"that link could not be reached: {error}") from None


def _submit(config: Config, db: Db, editor: str, given: str) -> str:
    from newsposts_dagster.ingest.submit import submit

    if (link := absolute(given)) is None:
        raise Refused(f'"{explain(given, 100)}" is not a link; give the whole address, from https://')
    asyncio.run(_require_public(config, clean_link(link)))
    try:
        return submit(db, config, link, editor).message
    except (BadUsage, Outage) as error:
        raise Refused(str(error)) from None
