"""Sends each post, correction and retraction as a signed event, to n8n, Zapier or a service of one's own."""

import base64
import binascii
import re
import socket
from datetime import datetime
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies
from uuid import uuid4

from pydantic import Field, SecretStr, field_validator

from newsposts_dagster.channels.base import Channel, Delivery, Session
from newsposts_dagster.channels.outcomes import Blocked, LookUp, NotWritten, Outcome, Posted, Unknown
from newsposts_dagster.channels.platforms.webhook import events
from newsposts_dagster.channels.private_accounts import concealed
from newsposts_dagster.channels.toolkit.responses import rate_limited
from newsposts_dagster.clients.http.wire import NotSent, Response, WireError
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core import secrets
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.settings import Secret, SecretUrl
from newsposts_dagster.core.text import explain

SHORTEST_KEY = 16  # bytes
SHORTEST_PART = 4  # of the address, for it to be masked in the receiver's words
NO_SEARCH = "the receiver cannot be asked what it got, so look in its own history"


def _key(secret: SecretStr) -> bytes:
    written = secret.get_secret_value().removeprefix("whsec_").rstrip("=")
    try:
        return base64.b64decode(written + "=" * (-len(written) % 4), validate=True)
    except (binascii.Error, ValueError):
        return b""


class Webhook(Channel):
    url: SecretUrl = Field(description="The receiver's address. It is treated as a secret.")
    secret: Secret = Field(description="The signing secret: `whsec_`, then random bytes in base64.")
    drops_repeats: bool = Field(
        False, description="The receiver ignores a `webhook-id` that it has had, so a lost reply can be sent again."
    )

    limit = 5000
    limit_varies = True
    shows_card = True
    retracts_once = True
    after_lost_reply = "a person is asked at once; with `drops_repeats`, it is sent again under the same id"
    repeat_rule = "the receiver gets the same text again, as a new post"
    cannot_attach = None
    cannot_reply = None
    cannot_warn = None
    cannot_correct = None
    cannot_retract = None
    cannot_read = "a webhook's receiver cannot be asked about a post"

    @field_validator("secret")
    @classmethod
    def _a_signing_key(cls, secret: SecretStr) -> SecretStr:
        if len(_key(secret)) < SHORTEST_KEY:
            raise ValueError('must be random bytes in base64; make one with: echo "whsec_$(openssl rand -base64 32)"')
        secrets.remember(secret.get_secret_value().removeprefix("whsec_"))
        return secret

    @classmethod
    def account_fault(cls, account: str) -> str | None:
        return None  # only the receiver knows what names an account

    @classmethod
    def mention_text(cls, name: str, account: str) -> str:
        return name

    @property
    def why_no_search(self) -> str:
        return NO_SEARCH

    def identify(self, session: Session) -> str:
        """Nothing is sent, since any request may start the receiver's workflow. A password may change."""
        address = urlsplit(self.url.get_secret_value())
        return concealed(address._replace(netloc=address.netloc.rpartition("@")[2].lower()).geturl())

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        events.attachments(session, post.draft)  # a missing image is found before there can be any doubt
        return post.handle

    def send(self, session: Session, post: Delivery) -> Outcome:
        key, draft = str(post.key), post.draft
        data = events.post_fields(session, post, key, draft) | events.attachments(session, draft)
        try:
            response = self._deliver(session, "post.published", key, post.first_sent_at or now(), data)
        except NotSent as error:  # no sign-in has noticed the outage, which must not use up the post's attempts
            return NotWritten(f"the receiver cannot be reached: {error}", "hold")
        return Posted(key) if response.is_success else self._refusal(response) or Unknown(self._describe(response))

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        if self.drops_repeats:
            return LookUp.safe_to_repeat()
        raise Blocked(NotWritten(f"{NO_SEARCH} for the id {post.key}", "hold"))

    def correct(self, session: Session, post: Delivery, post_id: str, corrected: Draft) -> None:
        self._change(session, "post.corrected", post, corrected)

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        self._change(session, "post.retracted", post, post.draft)

    def warnings(self, session: Session) -> list[str]:
        address = urlsplit(self.url.get_secret_value())
        found = []
        if "/webhook-test/" in address.path:
            found.append("`url` is n8n's test address, which answers only once; use the production one")
        if address.scheme in getproxies():  # so a direct connection says nothing
            return found
        port = address.port or (443 if address.scheme == "https" else 80)
        try:
            socket.create_connection((address.hostname, port), self.timeout.total_seconds() / 2).close()
        except OSError as error:
            found.append(f"its server cannot be reached: {self._masked(explain(error))}")
        return found

    def _change(self, session: Session, kind: str, post: Delivery, draft: Draft) -> None:
        """The post goes by its key, whatever id an editor recorded for it, since that is what the receiver knows."""
        event_id = f"{post.key}_{post.request_id or uuid4().hex}"
        data = events.post_fields(session, post, str(post.key), draft)
        if not (response := self._deliver(session, kind, event_id, now(), data)).is_success:
            raise Blocked(self._refusal(response) or NotWritten(self._describe(response), "retry"))

    def _deliver(self, session: Session, kind: str, event_id: str, at: datetime, data: dict[str, Any]) -> Response:
        content = events.body(kind, at, data)
        headers = events.headers(_key(self.secret), event_id, content)
        try:
            return session.wire.request("POST", self.url.get_secret_value(), headers=headers, content=content)
        except WireError as error:
            raise type(error)(self._masked(str(error))) from None

    def _refusal(self, response: Response) -> NotWritten | None:
        """Any other answer may follow the work: n8n's 500 for a workflow that failed midway, or Apps Script's 302."""
        said = self._describe(response)
        match response.status_code:
            case 429:
                return NotWritten(f"rate limited ({said})", "wait", rate_limited(response).until)
            case 401 | 403:
                return NotWritten(f"the receiver refused it ({said}); check that both have the same `secret`", "hold")
            case 404 | 405 | 410:
                return NotWritten(f"nothing takes a POST at `url` ({said}); check that its workflow is on", "hold")
            case 301 | 307 | 308:
                return NotWritten(f"`url` redirects (HTTP {response.status_code}), and no redirect is followed", "hold")
            case 400 | 413 | 415 | 422:
                return NotWritten(f"the receiver refused it ({said})", "fail")
        return None

    def _describe(self, response: Response) -> str:
        words = "" if "html" in response.headers.get("content-type", "") else response.text
        if login := response.request.headers.get("authorization"):
            words = words.replace(login.split()[-1], secrets.MASK)
        return explain(f"HTTP {response.status_code} {self._masked(secrets.redact(words))}", 200)

    def _masked(self, text: str) -> str:
        """Any part of the address may be its secret. A plain word is masked only here, since a story may use it."""
        parts = re.split("[/?&=:@]", self.url.get_secret_value().partition("://")[2])
        for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
            text = text.replace(part, secrets.MASK) if len(part) >= SHORTEST_PART else text
        return text
