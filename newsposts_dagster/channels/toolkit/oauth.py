"""A channel that takes either a fixed token or an OAuth sign-in, whose tokens it keeps fresh."""

import base64
import hashlib
from abc import abstractmethod
from datetime import datetime, timedelta
from typing import Any, ClassVar, Self
from urllib.parse import quote, urlencode

from pydantic import Field, model_validator

from newsposts_dagster.channels.base import Channel, ConsentPage, Delivery, Session, Tokens
from newsposts_dagster.channels.outcomes import Blocked, NotWritten
from newsposts_dagster.channels.toolkit.responses import describe, dig, fields_of, rate_limited, unreadable
from newsposts_dagster.clients.http.wire import Response, WireError
from newsposts_dagster.core import secrets
from newsposts_dagster.core.clock import now, parse_time
from newsposts_dagster.core.settings import Secret, ServiceUrl, WebUrl, invalid

RENEW_AHEAD = timedelta(minutes=5)
WARN_AHEAD = timedelta(days=14)


class OAuthChannel(Channel):
    token: Secret | None = Field(None, description="A fixed access token, in place of `client_id` and `connect`.")
    client_id: str | None = Field(None, coerce_numbers_to_str=True, description="Your app's id, for `connect`.")
    client_secret: Secret | None = Field(None, description="Your app's secret, for `connect`.")
    redirect_url: WebUrl = Field("http://localhost:8976/callback", description="As registered with your app.")
    api_url: ServiceUrl
    sign_in_url: ServiceUrl

    consent_path: ClassVar[str]  # under `sign_in_url`
    uses_pkce: ClassVar[bool] = False  # without it, a sign-in needs `client_secret`
    scope_separator: ClassVar[str] = " "
    consent_options: ClassVar[dict[str, str]] = {}  # what else the consent page is told

    @model_validator(mode="after")
    def _has_credentials(self) -> Self:
        if not self.token and not self.client_id:
            raise invalid("needs a `token`, or a `client_id` for newsposts connect")
        if not self.token and not self.client_secret and not self.uses_pkce:
            raise invalid("needs `client_secret` beside it", "client_id")
        return self

    @property
    def cannot_sign_in(self) -> str | None:  # type: ignore[override]
        reason = "Its settings give a `token`, so that is checked instead. To sign in, replace it with `client_id`."
        return reason if self.token else None

    @property
    def names_account(self) -> bool:
        return self.token is not None

    @property
    @abstractmethod
    def scopes(self) -> list[str]:
        """What a sign-in asks for."""

    @property
    def sign_in_advice(self) -> str:
        """What most often spoils a sign-in here. It is said beforehand, and again if the code is refused."""
        return ""

    @abstractmethod
    def _ask_for_tokens(self, session: Session, form: dict[str, str]) -> Response:
        """One request to the token endpoint, with the app's credentials added."""

    @abstractmethod
    def _refusal(self, session: Session, response: Response) -> NotWritten | None:
        """What this answer means, if it is one of the platform's documented refusals."""

    def consent(self, state: str, verifier: str) -> ConsentPage:
        query = {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": self.redirect_url,
            "scope": self.scope_separator.join(self.scopes),
            "state": state,
            **self.consent_options,
        }
        if self.uses_pkce:
            challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
            query |= {"code_challenge": challenge.decode().rstrip("="), "code_challenge_method": "S256"}
        url = f"{self.sign_in_url}/{self.consent_path}?{urlencode(query, quote_via=quote)}"
        return ConsentPage(url, self.redirect_url, self.sign_in_advice)

    def exchange(self, session: Session, code: str, verifier: str) -> Tokens:
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": self.redirect_url}
        return self._grant(session, form | ({"code_verifier": verifier} if self.uses_pkce else {}))

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        self._tokens(session)  # a renewal that goes wrong here leaves no doubt about the post
        return post.handle

    def warnings(self, session: Session) -> list[str]:
        tokens = self._stored(session)
        ends = tokens.get("renewable_until" if "refresh_token" in tokens else "expires_at")
        return self._expiry_warnings(session, parse_time(ends))

    @property
    def _app(self) -> dict[str, str]:
        secret = {"client_secret": self.client_secret.get_secret_value()} if self.client_secret else {}
        return {"client_id": self.client_id or "", **secret}

    def _grant(self, session: Session, form: dict[str, str]) -> Tokens:
        response = self._ask_for_tokens(session, form)
        if response.status_code == 429:
            raise Blocked(rate_limited(response))
        if response.status_code in (400, 401, 403):
            reason = f"the sign-in was refused ({describe(response)}); run newsposts connect {session.name}"
            advice = self.sign_in_advice.removesuffix(".") if "code" in form else ""
            raise Blocked(NotWritten(f"{reason}. {advice}" if advice else reason, "hold"))
        given = dig(fields_of(response), "data", 0) or fields_of(response)  # Instagram documents a list
        tokens = {name: given[name] for name in ("access_token", "refresh_token") if given.get(name)}
        for token in tokens.values():
            secrets.remember(token)
        if response.status_code != 200 or "access_token" not in tokens:
            raise unreadable(response)
        for name, seconds in (("expires_at", "expires_in"), ("renewable_until", "refresh_token_expires_in")):
            if given.get(seconds) is not None:
                tokens[name] = (now() + timedelta(seconds=float(given[seconds]))).isoformat()
        return tokens

    def _stored(self, session: Session) -> Tokens:
        if self.token:
            return {"access_token": self.token.get_secret_value()}
        if (tokens := session.vault.load()) is None:
            raise Blocked(NotWritten(f"nobody has signed in yet; run newsposts connect {session.name}", "hold"))
        return tokens

    def _renew(self, session: Session, stale: Tokens) -> Tokens:
        form = {"grant_type": "refresh_token", "refresh_token": stale["refresh_token"]}
        kept = {name: value for name, value in stale.items() if name != "expires_at"}
        return session.vault.renew(stale, lambda _: kept | self._grant(session, form))

    def _tokens(self, session: Session) -> Tokens:
        tokens = self._stored(session)
        ends = parse_time(tokens.get("expires_at"))
        if "refresh_token" in tokens and ends and ends - now() < RENEW_AHEAD:
            return self._renew(session, tokens)
        return tokens

    def _headers(self, tokens: Tokens) -> dict[str, str]:
        return {"Authorization": f"Bearer {tokens['access_token']}"}

    def _request(
        self,
        session: Session,
        tokens: Tokens,
        method: str,
        path: str,
        headers: dict[str, str] | None = None,
        **options: Any,
    ) -> Response:
        headers = self._headers(tokens) | (headers or {})
        return session.wire.request(method, f"{self.api_url}/{path}", headers=headers, **options)

    def _call(self, session: Session, method: str, path: str, **options: Any) -> Response:
        """A request that is safe to repeat. A token that ended early is renewed once."""
        tokens = self._tokens(session)
        response = self._request(session, tokens, method, path, **options)
        if response.status_code == 401 and "refresh_token" in tokens:
            return self._request(session, self._renew(session, tokens), method, path, **options)
        return response

    def _accepted(self, session: Session, response: Response) -> dict[str, Any]:
        """The JSON of a successful answer to a call that creates nothing. Any other answer raises `Blocked`."""
        if refusal := self._refusal(session, response):
            raise Blocked(refusal)
        if not response.is_success or not (reply := fields_of(response)) or "error" in reply:
            raise unreadable(response)
        return reply

    def _after_401(self, session: Session, tokens: Tokens, response: Response) -> NotWritten:
        """A create was refused its token. This renews the token, and leaves the retry to the dispatcher."""
        if "refresh_token" not in tokens:
            return self._token_refused(session, response)
        try:
            self._renew(session, tokens)
        except Blocked as blocked:
            return blocked.outcome
        except WireError as error:
            return NotWritten(f"the token could not be renewed: {error}", "retry")
        return NotWritten("the token had ended, and was renewed", "retry", now())

    def _remedy(self, session: Session) -> str:
        return "set a new `token`" if self.token else f"run newsposts connect {session.name}"

    def _token_refused(self, session: Session, response: Response) -> NotWritten:
        return NotWritten(f"the token was refused ({describe(response)}); {self._remedy(session)}", "hold")

    def _expiry_warnings(self, session: Session, ends: datetime | None) -> list[str]:
        if ends is None or ends - now() > WARN_AHEAD:
            return []
        return [f"its token expires on {ends:%Y-%m-%d}; {self._remedy(session)}"]
