"""A LinkedIn author: its settings, its sign-in, and the refusals that concern the whole account."""

import re
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from pydantic import Field, field_validator

from newsposts_dagster.channels.base import Session, Tokens
from newsposts_dagster.channels.outcomes import Blocked, NotWritten
from newsposts_dagster.channels.toolkit.oauth import OAuthChannel
from newsposts_dagster.channels.toolkit.responses import (
    fields_of,
    rate_limited,
)
from newsposts_dagster.clients.http.wire import Response
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.settings import ServiceUrl, Words

RETRY_THROTTLED = timedelta(hours=1)
RETRY_COMMENT = timedelta(minutes=5)  # comments also have a limit by the minute
OPENID = ("openid", "profile", "email")  # an app with the Community Management API cannot have these


class LinkedInAccount(OAuthChannel):
    author: str = Field(description="`urn:li:organization:ID` or `urn:li:person:ID`.")
    api_url: ServiceUrl = Field("https://api.linkedin.com", description="The API's address.")
    sign_in_url: ServiceUrl = Field("https://www.linkedin.com", description="Where `connect` signs in.")
    api_version: str = Field("202610", coerce_numbers_to_str=True, description="YYYYMM. Each lasts about a year.")
    extra_scopes: Words = Field([], description="More for `connect` to ask for, such as `r_member_social`.")
    token_expires: date | None = Field(None, description="When a fixed `token` ends, for a warning ahead.")

    consent_path = "oauth/v2/authorization"

    @field_validator("author")
    @classmethod
    def _urn(cls, author: str) -> str:
        if fault := cls.account_fault(author):
            raise ValueError(fault)
        return author

    @field_validator("api_version")
    @classmethod
    def _month(cls, version: str) -> str:
        if not re.fullmatch(r"20\d\d(0[1-9]|1[0-2])", version):
            raise ValueError("write it as a year and month, like 202610")
        return version

    @classmethod
    def account_fault(cls, account: str) -> str | None:
        is_urn = re.fullmatch(r"urn:li:(organization:\d+|person:[\w-]+)", account)
        return None if is_urn else "write it like urn:li:organization:42 or urn:li:person:Ab3dE"

    @property
    def destination(self) -> str:
        return f"linkedin {self.api_url.lower()} {self.author}"

    @property
    def _is_member(self) -> bool:
        return self.author.startswith("urn:li:person:")

    @property
    def _scope(self) -> str:
        return "member_social" if self._is_member else "organization_social"

    @property
    def scopes(self) -> list[str]:
        # LinkedIn refuses the whole sign-in for one scope that the app lacks, and few apps have r_member_social.
        if self._has_openid:
            return [f"w_{self._scope}", "openid", "profile", *self.extra_scopes]
        reading = [] if self._is_member else [f"r_{self._scope}"]
        return [f"w_{self._scope}", *reading, *(scope for scope in self.extra_scopes if scope not in OPENID)]

    @property
    def _has_openid(self) -> bool:
        """A member may sign in through a Community Management app too, which names them by r_basicprofile."""
        return self._is_member and "r_basicprofile" not in self.extra_scopes

    @property
    def sign_in_advice(self) -> str:
        if self._has_openid:
            return (
                "The app needs Share on LinkedIn and Sign In with OpenID Connect. "
                "If it has the Community Management API instead, add r_basicprofile to `extra_scopes`."
            )
        return "The app needs the Community Management API, which LinkedIn gives only to an app with no other product."

    def _ask_for_tokens(self, session: Session, form: dict[str, str]) -> Response:
        return session.wire.request("POST", f"{self.sign_in_url}/oauth/v2/accessToken", data=form | self._app)

    def _headers(self, tokens: Tokens) -> dict[str, str]:
        return super()._headers(tokens) | {"X-Restli-Protocol-Version": "2.0.0", "LinkedIn-Version": self.api_version}

    def identify(self, session: Session) -> str:
        """A token that may only write is told 403 here. LinkedIn itself refuses it any author that is not its own."""
        own = "v2/me" if self._is_member else f"rest/organizations/{self.author.rpartition(':')[2]}"
        response = self._call(session, "GET", "v2/userinfo" if self._has_openid else own)
        if response.status_code == 401:
            raise Blocked(self._token_refused(session, response))
        member = fields_of(response).get("sub" if self._has_openid else "id")
        if self._is_member and member and self.author != f"urn:li:person:{member}":
            raise Blocked(NotWritten(f"the token belongs to urn:li:person:{member}, not to {self.author}", "hold"))
        return self.author

    def _accepted(self, session: Session, response: Response) -> dict[str, Any]:
        """A success may have no body here."""
        return fields_of(response) if response.is_success else super()._accepted(session, response)

    def _refusal(self, session: Session, response: Response) -> NotWritten | None:
        match response.status_code:
            case 401:
                return self._token_refused(session, response)
            case 426:
                reason = f"LinkedIn has retired API version {self.api_version} (HTTP 426); set a newer `api_version`"
                return NotWritten(reason, "hold")
            case 429:
                # Quotas reset at midnight UTC, and no header says which was met.
                midnight = now().replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1)
                told, wait = (
                    rate_limited(response),
                    RETRY_COMMENT if "/socialActions/" in response.url.path else RETRY_THROTTLED,
                )
                return replace(told, until=told.until or min(midnight, now() + wait))
        return None
