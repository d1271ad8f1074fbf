"""A real SMTP server on loopback, and a fake of Resend. Each keeps what it took in `inbox`."""

import ipaddress
import socket
import ssl
import uuid
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from newsposts_dagster_tests.fakes.server import FakeServer, Response, route

SENDER = "News Desk <desk@news.example>"


def _certificate(folder):
    """Self-signed, for 127.0.0.1. The file holds the key too."""
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=mail"),
        datetime.now(UTC),
    )
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, folder / "mail.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    return path


class SmtpServer:
    user, password = "desk", "smtp-password-for-tests"

    def __init__(self, folder, security="starttls"):
        self.inbox, self.sign_ins = [], []
        self.unknown = set()  # recipients that get a 550
        self.full = set()  # and those that get a 452
        self.script = []  # for the next messages: a reply to refuse with, or "drop" to take it and hang up
        self.security, self.ca_file = security, _certificate(folder)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(self.ca_file)
        options = {
            "starttls": {"tls_context": tls, "require_starttls": True, "auth_required": True},
            "tls": {"ssl_context": tls, "auth_require_tls": False},
            "none": {"auth_require_tls": False},
        }[security]
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._controller = Controller(
            self, "127.0.0.1", self.port, authenticator=self._sign_in, server_hostname="mail", **options
        )

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *exception):
        self._controller.stop()

    def settings(self, **changes):
        smtp = {"host": "127.0.0.1", "port": self.port, "security": self.security, "ca_file": str(self.ca_file)}
        return {"from": SENDER, "smtp": smtp | {"user": self.user, "password": self.password} | changes}

    @property
    def recipients(self):
        return [message["X-Envelope-To"] for message in self.inbox]

    def _sign_in(self, server, session, envelope, mechanism, given):
        self.sign_ins.append(given.login)
        return AuthResult(success=given == (self.user.encode(), self.password.encode()), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.full:
            return "452 mailbox full"
        if address in self.unknown:
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        step = self.script.pop(0) if self.script else None
        if step not in (None, "drop"):
            return step
        message = message_from_bytes(envelope.content, policy=policy.default)
        message["X-Envelope-To"] = ", ".join(envelope.rcpt_tos)
        self.inbox.append(message)
        if step == "drop":
            server.transport.abort()
        return "250 OK"


def resend_error(status, name, message, **headers):
    return Response({"statusCode": status, "name": name, "message": message}, status, headers)


class FakeResend(FakeServer):
    key = "re_key_for_tests"

    def __init__(self):
        self.inbox = []
        self.keys = {}  # idempotency key: the body, and the answer to it
        self.sends_only = False
        super().__init__()

    def settings(self, **changes):
        return {"from": SENDER, "resend": {"api_key": self.key, "api_url": self.url} | changes}

    def guard(self, request):
        if request.bearer != self.key or not request.headers.get("User-Agent"):
            return resend_error(403, "invalid_api_key", f"API key {request.bearer} is invalid")
        return None

    @route("GET", "/domains")
    def domains(self, request):
        if self.sends_only:
            return resend_error(401, "restricted_api_key", "This API key is restricted to only send emails")
        return {"data": [{"name": "news.example", "status": "verified"}]}

    @route("POST", "/emails")
    def send(self, request):
        given, key = request.data, request.headers.get("Idempotency-Key") or uuid.uuid4().hex
        if not all(given.get(name) for name in ("from", "to", "subject")) or "\n" in given["subject"] or len(key) > 256:
            return resend_error(422, "validation_error", "Invalid request")
        if key not in self.keys:
            self.keys[key] = given, {"id": str(uuid.uuid4())}
            self.inbox.append(given)
        body, answer = self.keys[key]
        return answer if body == given else resend_error(409, "invalid_idempotent_request", "The body differs")
