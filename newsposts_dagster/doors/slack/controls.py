"""Hands the Slack door what other stages own."""

from functools import partial

from newsposts_dagster.actions.resolve import resolve
from newsposts_dagster.config import Config
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import BadUsage, Outage, Refused
from newsposts_dagster.doors.slack.requests import Controls
from newsposts_dagster.publishing.holds import set_paused
from newsposts_dagster.reports.trail import find_item
from newsposts_dagster.runtime.health.monitor import known_problems


def controls(config: Config) -> Controls:
    return Controls(
        find_item=lambda db, given: str(find_item(db, given).item_hash),
        set_paused=lambda db, channel, paused, editor: set_paused(db, config, channel, paused, by=editor),
        resolve=lambda db, editor, item_hash, channel, how: resolve(db, config, editor, item_hash, channel, how),
        problems=lambda db: [problem.summary for problem in known_problems(db, config)],
        submit=partial(_submit, config),
    )


def _submit(config: Config, db: Db, editor: str, link: str) -> str:
    """An editor in Slack has no access to this machine's network, and a link must not lend them any."""
    from newsposts_dagster.ingest.manual.submit import submit

    try:
        return submit(db, config, link, editor, trusted=False).message
    except (BadUsage, Outage) as error:
        raise Refused(str(error)) from None
