"""How a message travels, by Slack or by email: writing it, sending it, and what can be done after a lost reply."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from newsposts_dagster.clients.mail.send import KEY_LIFE, Email, repeat_scope, send_email
from newsposts_dagster.clients.mail.settings import EmailSettings
from newsposts_dagster.clients.slack.api import NOTE_EVENT, Slack, marked, ts_of
from newsposts_dagster.core.clock import CLOCK_SKEW, now
from newsposts_dagster.core.secret_key import ExpiringTokens
from newsposts_dagster.store.messages import Content, MessageRow


@dataclass(frozen=True)
class SlackRoute:
    """Slack has no idempotency key, so each message carries a marker in its metadata, by which it can be found."""

    slack: Slack
    channel: str
    content: Content  # arguments of chat.postMessage; without `metadata`, it gets a random marker
    post: Callable[[Content], str] | None = None  # sends it in place of the plain call, and returns its ts

    repeat_scope = None

    def compose(self, message: MessageRow) -> Content:
        """Every try carries the same marker."""
        return {"metadata": message.content.get("metadata") or marked(NOTE_EVENT, uuid.uuid4())} | self.content

    def send(self, content: Content) -> str | None:
        return self.post(content) if self.post else self.slack.post(self.channel, mrkdwn=False, **content).get("ts")

    def find(self, content: Content, since: datetime) -> str | None:
        slack, thread = self.slack, self.content.get("thread_ts")
        seen = slack.replies(self.channel, thread) if thread else slack.history(self.channel, ts_of(since - CLOCK_SKEW))
        marker = content["metadata"].items()
        return next((each["ts"] for each in seen if marker <= (each.get("metadata") or {}).items()), None)

    def can_repeat(self, message: MessageRow) -> bool:
        return False


@dataclass(frozen=True)
class MailRoute:
    """An email cannot be looked for. Resend ignores a repeat with the same key and words, and SMTP does not."""

    settings: EmailSettings
    write: Callable[[MessageRow], Email]
    seal: ExpiringTokens | None = None  # encrypts the stored copy of an email that holds a sign-in link

    @property
    def repeat_scope(self) -> str | None:
        return repeat_scope(self.settings)

    def compose(self, message: MessageRow) -> Content:
        email = self.write(message).model_dump()
        return {"sealed": self.seal.make(email, KEY_LIFE)} if self.seal else email

    def send(self, content: Content) -> str | None:
        return send_email(self.settings, Email.model_validate(self._opened(content)))

    def find(self, content: Content, since: datetime) -> str | None:
        return None

    def can_repeat(self, message: MessageRow) -> bool:
        return is_key_known(self.settings, message) and bool(self._opened(message.content))

    def _opened(self, content: Content) -> object:
        return self.seal.read(content.get("sealed") or "") if self.seal else content


def is_key_known(settings: EmailSettings, message: MessageRow) -> bool:
    """Whether this email is in doubt, and the mail account now in use would still recognise its idempotency key."""
    same_account = message.repeat_scope is not None and message.repeat_scope == repeat_scope(settings)
    return message.in_doubt and same_account and message.expires_at is not None and now() < message.expires_at
