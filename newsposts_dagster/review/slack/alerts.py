"""Delivers queued alerts to Slack, and a note when one clears."""

import re
from typing import Any

from newsposts_dagster.clients.slack.api import Slack, SlackError
from newsposts_dagster.clients.slack.blocks import Block, actions
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import shorten
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.slack.evidence import STUCK, evidence, how_to_settle, load_post, settle_button
from newsposts_dagster.review.slack.once import post_once
from newsposts_dagster.store.alerts import QUEUE_FULL


def _about_a_post(db: Db, settings: ReviewSettings, slack: Slack, cause: str) -> list[Block] | None:
    named = re.fullmatch(r"post (\d+)", cause)
    if not named or (post := load_post(db, int(named[1]))) is None or post.state not in STUCK:
        return None
    buttons = [settle_button(post)] if slack.settings.app_token else []
    return [evidence(db, settings, post), how_to_settle(post), *actions(buttons)]


def _deliver(db: Db, settings: ReviewSettings, slack: Slack, alert: Any) -> bool:
    """An alert that cleared before it could be sent is no longer news."""
    channel = slack.settings.channel if alert.cause == QUEUE_FULL else slack.settings.alerts or slack.settings.channel
    if alert.cleared_at is not None:
        text = f"✓ Cleared: {shorten(alert.message.splitlines()[0], 200)}"
        return not alert.sent_at or post_once(db, slack, f"cleared {alert.id}", channel, text)
    name, text = f"alert {alert.id}", f"⚠ {shorten(alert.message, 3000)}"
    try:
        return post_once(db, slack, name, channel, text, blocks=_about_a_post(db, settings, slack, alert.cause))
    except SlackError as error:
        if not error.about_one_message:
            raise
    return post_once(db, slack, name, channel, shorten(text, 600))


def deliver_alerts(db: Db, settings: ReviewSettings, slack: Slack) -> None:
    waiting = db.execute(
        "SELECT * FROM alerts WHERE NOT withdrawn AND (sent_at IS NULL OR cleared_at IS NOT NULL AND clear_sent_at IS NULL) ORDER BY id"
    )
    for alert in waiting.fetchall():
        if _deliver(db, settings, slack, alert):
            db.execute(
                "UPDATE alerts SET sent_at = coalesce(sent_at, now()), clear_sent_at = %s WHERE id = %s",
                [alert.cleared_at, alert.id],
            )
