"""The one sender. `POLICIES` says what each kind of message does when it may or may not have been delivered."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, auto
from typing import NamedTuple

from newsposts_dagster.clients.mail.send import KEY_LIFE, MailError
from newsposts_dagster.clients.slack.api import SlackError
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.messaging.routes import MailRoute, SlackRoute
from newsposts_dagster.store import messages
from newsposts_dagster.store.messages import MessageKey, MessageKind, MessageRow

LANDING = timedelta(seconds=10)  # how long after its failure a request to Slack might still post the message


class OnDoubt(Enum):
    RESEND_IF_ABSENT = auto()  # look for it in Slack, and send it again if it is not there after `LANDING`
    NEVER_RESEND = auto()  # look for it in Slack, but take only finding it as proof
    REPEAT_WITH_KEY = auto()  # send the same email again while the service knows its key; otherwise never


@dataclass(frozen=True)
class SendPolicy:
    on_doubt: OnDoubt
    look_at_once: bool = False  # after a lost reply, and not only on the next pass
    blind_tries: int | None = None  # where the app may write but not read: after this many, it counts as sent
    keep_content: bool = False  # once it is sent


POLICIES: dict[str, SendPolicy] = {
    MessageKind.CARD: SendPolicy(OnDoubt.RESEND_IF_ABSENT, look_at_once=True),
    MessageKind.CARD_PART: SendPolicy(OnDoubt.RESEND_IF_ABSENT),
    MessageKind.NOTE: SendPolicy(OnDoubt.RESEND_IF_ABSENT, blind_tries=2),
    MessageKind.ALERT: SendPolicy(OnDoubt.RESEND_IF_ABSENT, blind_tries=2),
    MessageKind.ALERT_CLEARED: SendPolicy(OnDoubt.RESEND_IF_ABSENT, blind_tries=2),
    MessageKind.REVIEW_EMAIL: SendPolicy(OnDoubt.REPEAT_WITH_KEY),
    MessageKind.DIGEST_EMAIL: SendPolicy(OnDoubt.REPEAT_WITH_KEY, keep_content=True),
    MessageKind.DIGEST_SLACK: SendPolicy(OnDoubt.NEVER_RESEND, look_at_once=True, keep_content=True),
}


class Sent(NamedTuple):
    remote_id: str | None
    just_now: bool = False  # this call's request delivered it


def send_once(
    db: Db,
    key: MessageKey,
    route: SlackRoute | MailRoute,
    *,
    may_block: bool = False,
    resend: bool = False,
    is_wanted: Callable[[], bool] = lambda: True,
    on_sent: Callable[[], object] = lambda: None,
) -> Sent | None:
    """Send the message unless it has been sent. Returns None while it is in doubt, and raises if a request fails.

    With `may_block`, it waits for an earlier request to land. With `resend`, a person accepts the risk of a second
    copy. `is_wanted` is asked just before a request. `on_sent` runs in the transaction that records delivery.
    """
    policy, message = POLICIES[key.kind], messages.ensure_message(db, key)

    def record(sent: Sent) -> Sent:
        with db.transaction():
            messages.record_sent(db, message, sent.remote_id, keep_content=policy.keep_content)
            on_sent()
        return sent

    if message.state == "sent":
        return Sent(message.remote_id)
    repeat = policy.on_doubt is OnDoubt.REPEAT_WITH_KEY and route.can_repeat(message)
    if message.in_doubt and not (repeat or resend):
        wait = (message.tried_at + LANDING - now()).total_seconds()
        may_resend = policy.on_doubt is OnDoubt.RESEND_IF_ABSENT and (wait <= 0 or may_block)
        found = _look_for(route, policy, message)
        if not found and may_resend and wait > 0:
            time.sleep(wait)
            found = _look_for(route, policy, message)
        if found:
            return record(found)
        if not may_resend:
            return None

    if not is_wanted():
        return None
    if repeat:
        attempt = messages.begin_attempt(db, message, message.content, message.repeat_scope, message.expires_at)
    else:
        expires_at = now() + KEY_LIFE if route.repeat_scope else message.expires_at
        attempt = messages.begin_attempt(db, message, route.compose(message), route.repeat_scope, expires_at)
    if attempt is None:
        return None
    try:
        remote_id = route.send(attempt.content)
    except (SlackError, MailError) as error:
        # A failed repeat proves nothing about the first request.
        messages.record_failure(db, attempt, "uncertain" if repeat else error.fate, str(error))
        if not (policy.look_at_once and error.fate == "uncertain" and (found := _look_for(route, policy, attempt))):
            raise
        remote_id = found.remote_id
    return record(Sent(remote_id, just_now=True))


def _look_for(route: SlackRoute | MailRoute, policy: SendPolicy, message: MessageRow) -> Sent | None:
    try:
        remote_id = route.find(message.content, message.tried_at)
    except SlackError as error:
        if policy.on_doubt is OnDoubt.NEVER_RESEND:  # an empty search would prove nothing either
            return None
        if policy.blind_tries is None or not error.cannot_read:
            raise
        return Sent(None) if message.doubts >= policy.blind_tries else None
    return Sent(remote_id) if remote_id else None
