"""The mail client, against a real SMTP server and a fake of Resend."""

import pytest
from pydantic import ValidationError

from newsposts_dagster.clients.mail.send import Email, MailError, examine_email, send_email
from newsposts_dagster.clients.mail.settings import EmailSettings, WithEmail
from newsposts_dagster_tests.fakes.mail import SENDER, FakeResend, SmtpServer, resend_error
from newsposts_dagster_tests.fakes.server import answer, drop_after


def send(settings, **changes):
    parts = {"sender": SENDER, "to": "Zoë <zoe@reader.example>", "subject": "Hello", "text": "Hi", "html": "<p>Hi</p>"}
    return send_email(EmailSettings.model_validate(settings), Email(**parts | changes))


def doctor(settings):
    [found] = examine_email(WithEmail.model_validate({"email": settings}))
    return found.level, found.detail


@pytest.mark.parametrize("security", ["starttls", "tls", "none"])
def test_a_message_arrives_whole(tmp_path, security):
    text = f"Grüße 東京\n.\nMAIL FROM:<x@a.example>\n{'long ' * 400}\n"
    with SmtpServer(tmp_path, security) as server:
        assert doctor(server.settings())[0] == "ok"
        message_id = send(server.settings(), text=text, subject="東京 " * 30 + "end")
    [message] = server.inbox
    assert (message["Message-ID"], message["Subject"]) == (message_id, "東京 " * 30 + "end")
    assert (message["From"], message["To"]) == (SENDER, "Zoë <zoe@reader.example>")
    assert message.get_body("plain").get_content().splitlines() == text.splitlines()
    assert message.get_body("html").get_content().strip() == "<p>Hi</p>"


@pytest.mark.parametrize("subject", ["A\r\nBcc: x@a.example", "A\u2028Bcc: x", "=?utf-8?q?A=0D=0ABcc:_x@a.example?="])
def test_a_subject_cannot_add_a_header(tmp_path, subject):
    with SmtpServer(tmp_path) as server:
        send(server.settings(), subject=subject)
    [message] = server.inbox
    assert (message["Bcc"], server.recipients) == (None, ["zoe@reader.example"])
    assert "Bcc" in message["Subject"] and "\n" not in message["Subject"]


@pytest.mark.parametrize(
    ("security", "changes", "cause"),
    [
        ("starttls", {"ca_file": None}, "is not trusted"),
        ("tls", {"ca_file": None}, "is not trusted"),
        ("starttls", {"host": "localhost"}, "is not trusted"),
        ("none", {"security": None}, "offers no STARTTLS"),
        ("starttls", {"ca_file": "/no/such/file"}, "cannot read email.smtp.ca_file"),
    ],
)
def test_the_password_goes_only_to_a_verified_server(tmp_path, security, changes, cause):
    with SmtpServer(tmp_path, security) as server, pytest.raises(MailError, match=cause) as raised:
        send(server.settings(**changes))
    assert (raised.value.fate, server.sign_ins, server.inbox) == ("unsent", [], [])


def test_each_smtp_failure_says_whether_the_message_may_have_gone(tmp_path):
    def fate(**changes):
        with pytest.raises(MailError) as raised:
            send(server.settings(**changes))
        assert "wrong-password" not in str(raised.value)
        return raised.value.fate

    with SmtpServer(tmp_path) as server:
        server.script = ["451 Try later", "554 Spam", "drop"]
        assert [fate(), fate(), fate()] == ["unsent", "unsent", "uncertain"]
        assert fate(password="wrong-password") == fate(user=None, password=None) == "unsent"
        assert doctor(server.settings(password="wrong-password"))[0] == "broken"
        assert doctor(server.settings(user=None, password=None))[0] == "broken"
        server.unknown.add("zoe@reader.example")
        assert fate() == "refused"
    assert (fate(), len(server.inbox)) == ("unsent", 1)


@pytest.mark.parametrize(
    ("fault", "fate"),
    [
        (drop_after, "uncertain"),
        (answer(500), "uncertain"),
        (answer(200, "<html>"), "uncertain"),
        (lambda work: resend_error(409, "concurrent_idempotent_requests", "Wait"), "uncertain"),
        (lambda work: resend_error(429, "daily_quota_exceeded", "No more today"), "unsent"),
        (lambda work: resend_error(403, "validation_error", "The domain is not verified"), "unsent"),
        (lambda work: resend_error(422, "validation_error", "Invalid `to` field"), "refused"),
    ],
)
def test_each_resend_failure_says_whether_the_message_may_have_gone(fault, fate):
    with FakeResend() as resend, pytest.raises(MailError) as raised:
        resend.inject("POST", "/emails", fault)
        send(resend.settings())
    assert (raised.value.fate, len(resend.requests)) == (fate, 1)


def test_a_short_rate_limit_is_waited_out_and_the_doctor_sends_nothing():
    with FakeResend() as resend:
        resend.inject("POST", "/emails", answer(429, {"name": "rate_limit_exceeded"}, retry_after="0"))
        send(resend.settings())
        assert doctor(resend.settings())[0] == "ok"
        assert doctor(resend.settings() | {"from": "desk@other.example"})[0] == "warning"
        level, detail = doctor(resend.settings(api_key="re_wrong_key"))
        assert (level, "re_wrong_key" in detail, "email.resend.api_key" in detail) == ("broken", False, True)
        resend.sends_only = True
        assert doctor(resend.settings())[0] == "ok"
    assert len(resend.inbox) == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"from": "desk"}, "must be one email address"),
        ({"from": "a@news.example, b@news.example"}, "must be one email address"),
        ({"from": "Desk\nBcc: x <a@news.example>"}, "must be one email address"),
        ({"smtp": None}, "either `smtp` or `resend`"),
        ({"resend": {"api_key": "re_key"}}, "not both"),
        ({"smtp": {"host": "mail.example:587"}}, "the port goes in `port`"),
        ({"smtp": {"host": "mail.example", "user": "desk"}}, "both `user` and `password`"),
        ({"smtp": {"host": "mail.example", "user": "a", "password": "b", "security": "none"}}, "unencrypted"),
    ],
)
def test_bad_settings_name_their_cause(changes, message):
    with pytest.raises(ValidationError, match=message):
        EmailSettings.model_validate({"from": SENDER, "smtp": {"host": "mail.example"}} | changes)
