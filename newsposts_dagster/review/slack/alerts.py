"""Delivers queued alerts to Slack, and a note when one clears."""

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.slack import Slack
from newsposts_dagster.core.text import shorten


def deliver_alerts(db: Db, slack: Slack) -> None:
    """An alert that cleared before it could be sent is no longer news."""
    channel = slack.settings.alerts or slack.settings.channel
    waiting = db.execute(
        "SELECT * FROM alerts WHERE sent_at IS NULL OR (cleared_at IS NOT NULL AND clear_sent_at IS NULL) ORDER BY id"
    )
    for alert in waiting.fetchall():
        if alert.cleared_at is None:
            slack.post(channel, f"⚠ {shorten(alert.message, 3000)}", mrkdwn=False)
        elif alert.sent_at:
            slack.post(channel, f"✓ Cleared: {shorten(alert.message.splitlines()[0], 200)}", mrkdwn=False)
        db.execute(
            "UPDATE alerts SET sent_at = coalesce(sent_at, now()), clear_sent_at = %s WHERE id = %s",
            [alert.cleared_at, alert.id],
        )
