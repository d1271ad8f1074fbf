"""Sends queued alerts to Slack, and a note when one clears."""

from newsposts_dagster.clients.slack.api import Slack, SlackError
from newsposts_dagster.clients.slack.blocks import Block, actions
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import shorten
from newsposts_dagster.messaging.routes import SlackRoute
from newsposts_dagster.messaging.sender import send_once
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.slack.evidence import STUCK, evidence, how_to_settle, load_post, settle_button
from newsposts_dagster.store.alerts import Alert, AlertCode, load_alert
from newsposts_dagster.store.messages import MessageKey, MessageKind, delete_message, load_message, pending_messages


def deliver_alerts(db: Db, settings: ReviewSettings, slack: Slack) -> None:
    for message in pending_messages(db, MessageKind.ALERT, MessageKind.ALERT_CLEARED):
        if alert := load_alert(db, int(message.subject)):
            _deliver(db, settings, slack, message.key, alert)


def _deliver(db: Db, settings: ReviewSettings, slack: Slack, key: MessageKey, alert: Alert) -> None:
    for_editors = alert.code == AlertCode.QUEUE_FULL
    channel = slack.settings.channel if for_editors else slack.settings.alerts or slack.settings.channel
    message = settings.labelled(alert.message)

    def send(text: str, blocks: list[Block] | None = None) -> None:
        send_once(db, key, SlackRoute(slack, channel, {"text": text, "blocks": blocks}))

    if alert.cleared_at is None:
        try:
            send(f"⚠ {shorten(message, 3000)}", _post_evidence(db, settings, slack, alert))
        except SlackError as error:
            if not error.about_one_message:
                raise
            send(shorten(f"⚠ {message}", 600))
    elif (raised := load_message(db, key._replace(kind=MessageKind.ALERT))) and raised.state == "sent":
        send(f"✓ Cleared: {shorten(message.splitlines()[0], 200)}")
    else:  # it cleared before Slack was told of it
        delete_message(db, key)


def _post_evidence(db: Db, settings: ReviewSettings, slack: Slack, alert: Alert) -> list[Block] | None:
    post = load_post(db, int(alert.subject)) if alert.code == AlertCode.POST else None
    if post is None or post.state not in STUCK:
        return None
    buttons = [settle_button(post)] if slack.settings.app_token else []
    return [evidence(db, settings, post), how_to_settle(db, post), *actions(buttons)]
