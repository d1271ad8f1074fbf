"""Sends one email by SMTP or Resend, with each failure sorted by whether the email may have gone."""

import base64
import hashlib
import re
import ssl
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from email.utils import formatdate
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field

from newsposts_dagster.clients.http.wire import NoReply, NotSent, Wire
from newsposts_dagster.clients.mail.settings import EmailSettings, Resend, Smtp, WithEmail, mailbox
from newsposts_dagster.core.clock import now, retry_after
from newsposts_dagster.core.diagnosis import Diagnosis
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import explain, one_line

if TYPE_CHECKING:
    import smtplib

    import httpx

LONGEST_WAIT = timedelta(seconds=10)  # a Retry-After up to this is waited out
KEY_LIFE = timedelta(hours=23)  # Resend remembers a key for 24 hours

Fate = Literal["unsent", "refused", "uncertain"]  # `refused` is about this recipient alone


class MailError(Outage):
    def __init__(self, message: str, fate: Fate = "unsent", *, alone: bool = False) -> None:
        super().__init__(message)
        self.fate = fate
        self.alone = alone  # the server may still take other recipients


class InlineImage(BaseModel, frozen=True):
    """The HTML shows it as `cid:` and its name."""

    name: str
    media_type: str
    base64: str


class Email(BaseModel, frozen=True):
    """All that is sent. Store it before sending: a safe repeat needs the same key and the same words."""

    sender: str
    to: str
    subject: str
    text: str
    html: str
    images: tuple[InlineImage, ...] = ()
    key: str = Field(default_factory=lambda: uuid.uuid4().hex)


def send_email(settings: EmailSettings, email: Email) -> str:
    """The email's id. Raises `MailError`, and never repeats a request that may have been taken."""
    if settings.resend:
        return _send_by_resend(settings.resend, email, settings.timeout)
    assert settings.smtp
    return _send_by_smtp(settings.smtp, email, settings.timeout)


def repeat_scope(settings: EmailSettings) -> str | None:
    """Names the account at which sending an `Email` again, within `KEY_LIFE`, cannot double it. SMTP has none."""
    if (resend := settings.resend) is None:
        return None
    return hashlib.sha256(f"{resend.api_url} {resend.api_key.get_secret_value()}".encode()).hexdigest()[:16]


def examine_email(settings: WithEmail) -> list[Diagnosis]:
    """Signs in, and sends nothing."""
    if (email := settings.email) is None:
        return []
    try:
        if email.resend:
            return [_examine_resend(email.resend, email)]
        assert email.smtp
        with _session(email.smtp, email.timeout) as server:
            _expect(server.mail(mailbox(email.sender).addr_spec), "email.from")
    except MailError as error:
        return [Diagnosis("email", "broken", str(error))]
    return [Diagnosis("email", "ok", f"{email.smtp.host} takes mail from {email.sender}")]


@contextmanager
def _session(smtp: Smtp, timeout: timedelta) -> Iterator["smtplib.SMTP"]:
    import smtplib

    server: smtplib.SMTP | None = None
    seconds = timeout.total_seconds()
    try:
        tls = ssl.create_default_context(cafile=smtp.ca_file)  # smtplib's own default verifies nothing
    except OSError as error:
        raise MailError(f"cannot read email.smtp.ca_file: {explain(error)}") from None
    try:
        if smtp.protection == "tls":
            server = smtplib.SMTP_SSL(smtp.host, smtp.port, timeout=seconds, context=tls)
        else:
            server = smtplib.SMTP(smtp.host, smtp.port, timeout=seconds)
        server.ehlo_or_helo_if_needed()
        if smtp.protection == "starttls":
            if not server.has_extn("starttls"):
                raise MailError(f"SMTP server {smtp.host} offers no STARTTLS; check email.smtp.port and security")
            server.starttls(context=tls)
            server.ehlo()
        if smtp.user and smtp.password:
            server.login(smtp.user, smtp.password.get_secret_value())
        yield server
    except smtplib.SMTPAuthenticationError as error:
        advice = "check email.smtp.user and password"
        raise MailError(f"SMTP server {smtp.host} refused the sign-in ({error.smtp_code}); {advice}") from None
    except ssl.SSLCertVerificationError as error:
        advice = "check email.smtp.host, or name a private authority in email.smtp.ca_file"
        raise MailError(f"SMTP server {smtp.host} is not trusted ({error.verify_message}); {advice}") from None
    except (OSError, UnicodeError) as error:
        raise MailError(f"SMTP server {smtp.host}:{smtp.port}: {explain(error)}") from None
    finally:
        if server:
            with suppress(OSError):
                server.quit()
            server.close()


def _expect(reply: tuple[int, bytes], what: str, if_permanent: Fate = "unsent") -> None:
    code, words = reply
    if code not in (250, 251):
        said = f"{code} {explain(words.decode(errors='replace'), 150)}"
        permanent = code >= 500 and code != 530  # 530 asks for a sign-in
        alone = if_permanent == "refused" and code not in (421, 530)  # such as a full mailbox, or greylisting
        raise MailError(f"the SMTP server refused {what}: {said}", if_permanent if permanent else "unsent", alone=alone)


def _send_by_smtp(smtp: Smtp, email: Email, timeout: timedelta) -> str:
    import smtplib
    from email.header import Header
    from email.message import EmailMessage
    from email.policy import SMTP

    sender, to = mailbox(email.sender), mailbox(email.to)
    message = EmailMessage(SMTP.clone(cte_type="7bit", refold_source="none"))
    message["From"], message["To"] = sender, to
    # The policy's own folding loses spaces between encoded words.
    message.set_raw("Subject", Header(_subject(email), header_name="Subject").encode())
    message["Date"], message["Auto-Submitted"] = formatdate(usegmt=True), "auto-generated"
    message["Message-ID"] = message_id = f"<{email.key}@{sender.domain}>"
    message.set_content(email.text, cte="quoted-printable")
    message.add_alternative(email.html, subtype="html", cte="quoted-printable")
    for image in email.images:
        *_, html = message.iter_parts()
        kind, subtype = image.media_type.split("/")
        data = base64.b64decode(image.base64)
        html.add_related(data, kind, subtype, cid=f"<{image.name}>", filename=image.name, disposition="inline")
    content = message.as_bytes()
    with _session(smtp, timeout) as server:
        _expect(server.mail(sender.addr_spec), "email.from")
        _expect(server.rcpt(to.addr_spec), "the recipient", "refused")
        try:
            reply = server.data(content)
        except smtplib.SMTPDataError as error:  # raised before any of the message has left
            reply = max(error.smtp_code, 400), str(error.smtp_error).encode()
        except OSError as error:
            raise MailError(f"the SMTP server's reply was lost: {explain(error)}", "uncertain") from None
        if reply[0] != 250 and not 400 <= reply[0] < 600:
            raise MailError("the SMTP server's reply could not be read", "uncertain")
        _expect(reply, "the message")
    return message_id


def _subject(email: Email) -> str:
    """Mail software decodes `=?utf-8?q?...?=`, which could hold a line break, so it is taken apart."""
    return one_line(email.subject).replace("=?", "= ?")


def _call_resend(
    resend: Resend, timeout: timedelta, method: str, path: str, key: str = "", body: object = None
) -> tuple["httpx.Response", dict[str, Any]]:
    headers = {"Authorization": f"Bearer {resend.api_key.get_secret_value()}", "User-Agent": "newsposts"}
    wire = Wire(timeout)
    try:
        idempotent = {"Idempotency-Key": key} if key else {}
        response = wire.request(method, resend.api_url + path, headers=headers | idempotent, json=body)
    except (NotSent, NoReply) as error:
        raise MailError(f"Resend: {error}", "unsent" if isinstance(error, NotSent) else "uncertain") from None
    finally:
        wire.close()
    with suppress(ValueError, TypeError):
        return response, {**response.json()}
    return response, {}


def _resend_error(status: int, answer: dict[str, Any]) -> MailError:
    said = explain(answer.get("message") or "an unreadable answer", 200)
    fate: Fate = "unsent" if 400 <= status < 500 and status not in (408, 409) else "uncertain"
    if status in (400, 422) and re.search(r"`to` field", said):
        fate = "refused"
    advice = "; check email.resend.api_key" if "api_key" in str(answer.get("name")) else ""
    return MailError(f"Resend: HTTP {status}, {said}{advice}", fate)


def _send_by_resend(resend: Resend, email: Email, timeout: timedelta) -> str:
    body: dict[str, object] = {"from": email.sender, "to": [email.to], "subject": _subject(email)}
    body |= {"text": email.text, "html": email.html}
    if email.images:
        body["attachments"] = [
            {"filename": each.name, "content_id": each.name, "content_type": each.media_type, "content": each.base64}
            for each in email.images
        ]
    for tries_left in (2, 1, 0):
        response, answer = _call_resend(resend, timeout, "POST", "/emails", email.key, body)
        if response.is_success and isinstance(answer.get("id"), str):
            return explain(answer["id"])
        if answer.get("name") == "invalid_idempotent_request":  # it has sent this key's email, in other words
            return email.key
        wait = (retry_after(response.headers.get("retry-after", "1"), at := now()) or at) - at
        if not (tries_left and answer.get("name") == "rate_limit_exceeded" and wait <= LONGEST_WAIT):
            break
        time.sleep(max(wait.total_seconds(), 0))
    raise _resend_error(response.status_code, answer)


def _examine_resend(resend: Resend, email: EmailSettings) -> Diagnosis:
    response, answer = _call_resend(resend, email.timeout, "GET", "/domains")
    if answer.get("name") == "restricted_api_key":
        return Diagnosis("email", "ok", "Resend knows the key, which may only send, so the domain was not checked")
    if not response.is_success or not isinstance(answer.get("data"), list):
        raise _resend_error(response.status_code, answer)
    domain = mailbox(email.sender).domain.lower()
    if domain == "resend.dev":
        return Diagnosis("email", "warning", "mail from resend.dev reaches only the owner of the Resend account")
    if any(isinstance(d, dict) and (d.get("name"), d.get("status")) == (domain, "verified") for d in answer["data"]):
        return Diagnosis("email", "ok", f"Resend takes mail from {domain}")
    return Diagnosis("email", "warning", f"Resend does not list {domain} as verified; verify it, or change email.from")
