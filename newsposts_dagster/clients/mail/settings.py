"""The `email` section of the config."""

import ipaddress
import re
from datetime import timedelta
from email.headerregistry import Address
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, Field, create_model, model_validator

from newsposts_dagster.core.general_settings import General
from newsposts_dagster.core.settings import Name, Period, Secret, ServiceUrl, Settings, invalid

_ADDRESS = r"([\w!#$%&'*+/^`{|}~-]+(?:[.=][\w!#$%&'*+/^`{|}~-]+)*)@([a-zA-Z\d-]+(?:\.[a-zA-Z\d-]+)*)"
_MAILBOX = re.compile(rf'{_ADDRESS}|"?([^<>"@]*?)"? *<{_ADDRESS}>', re.ASCII)


def mailbox(text: str) -> Address:
    """One address, with or without a name before it."""
    if not text.isprintable() or "=?" in text or not (match := _MAILBOX.fullmatch(text.strip())):
        raise ValueError("must be one email address, such as desk@example.com or News Desk <desk@example.com>")
    return Address(match[3] or "", match[1] or match[4], match[2] or match[5])


Mailbox = Annotated[str, Field(max_length=300), AfterValidator(lambda text: str(mailbox(text)))]


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Smtp(Settings):
    host: Name = Field(description="The server's name, which its certificate must carry.")
    port: int = Field(587, ge=1, le=65535, description="Usually 587, or 465.")
    security: Literal["starttls", "tls", "none"] | None = Field(
        None, description="Default: `tls` on port 465, and `starttls` on any other."
    )
    user: Name | None = Field(None, description="Leave out for a server that needs no sign-in.")
    password: Secret | None = Field(None, description="The user's password.")
    ca_file: Name | None = Field(None, description="The full path of a private authority's certificate.")

    @property
    def protection(self) -> str:
        return self.security or ("tls" if self.port == 465 else "starttls")

    @model_validator(mode="after")
    def _usable(self) -> "Smtp":
        if re.search(r"[/@\s]|^[^:]*:\d+$", self.host):
            raise invalid("must be a name alone, such as smtp.example.com; the port goes in `port`", "host")
        if (self.user is None) != (self.password is None):
            raise invalid("give both `user` and `password`, or neither", "password" if self.user else "user")
        if self.password and not f"{self.user}{self.password.get_secret_value()}".isascii():
            raise invalid("the user and the password may hold only ASCII characters", "password")
        if self.password and self.security == "none" and not _is_loopback(self.host):
            raise invalid("would send the password unencrypted; use starttls or tls", "security")
        if self.ca_file and not Path(self.ca_file).is_absolute():
            raise invalid("must be a full path, starting with /", "ca_file")
        return self


class Resend(Settings):
    api_key: Secret = Field(description="A key with sending access.")
    api_url: ServiceUrl = Field("https://api.resend.com", description="Resend's API.")


if TYPE_CHECKING:
    _From = Settings
else:  # `from` is a keyword, so a class body cannot declare it
    _From = create_model("_From", __base__=Settings, **{"from": (Mailbox, Field(description="The sender."))})


class EmailSettings(_From):
    smtp: Smtp | None = Field(None, description="Send through this mail server.")
    resend: Resend | None = Field(None, description="Send through Resend.")
    timeout: Period = Field(timedelta(seconds=30), description="For each of the server's replies.")

    @property
    def sender(self) -> str:
        return str(getattr(self, "from"))

    @model_validator(mode="after")
    def _one_way(self) -> "EmailSettings":
        if (self.smtp is None) == (self.resend is None):
            raise invalid("needs either `smtp` or `resend`, and not both")
        return self


class WithEmail(General):
    email: EmailSettings | None = Field(None, description="How email is sent.")
