"""What Facebook, Instagram and Threads share: the Graph API's errors, rate limits and listings."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any, ClassVar
from urllib.parse import parse_qsl, urlsplit

from pydantic import Field

from newsposts_dagster.channels.base import Delivery, Session, Tokens
from newsposts_dagster.channels.outcomes import Blocked, NotWritten, Unknown
from newsposts_dagster.channels.toolkit.oauth import OAuthChannel
from newsposts_dagster.channels.toolkit.responses import describe, dig, fields_of, rate_limited, unreadable
from newsposts_dagster.channels.toolkit.timeline_search import Paging, Rows, earliest, paged
from newsposts_dagster.clients.http.wire import Response
from newsposts_dagster.core.clock import LONGEST_RETRY_AFTER, now
from newsposts_dagster.core.settings import WebUrl
from newsposts_dagster.core.text import utf16_length

# Errors are told apart by code, since even a server's fault can arrive as HTTP 400.
DEAD_TOKEN = {102, 190}
NOT_PERMITTED = {10, *range(200, 300)}
THROTTLED = {4, 17, 32, 341, 613, 80001, 80002}
BLOCKED_BY_POLICY = 368
AGAINST_THIS_POST = {1346003, 1404102}  # its subcodes for a text or link, which leave the account free to post
NO_SUCH_OBJECT = {10, 100}  # also said of a post that exists: for lack of a permission, or during an outage

SHARES = ("call_count", "total_cputime", "total_time")  # in a usage header: percentages of the allowance
VERSION = re.compile(r"/(v\d+\.\d+)$")


class GraphChannel(OAuthChannel):
    # A live app's redirect must be https, even to localhost. Nothing listens there: its address is pasted.
    redirect_url: WebUrl = Field("https://localhost:8976/callback", description="As registered with your app.")

    platform: ClassVar[str]

    @classmethod
    def length(cls, text: str) -> int:
        return utf16_length(text)

    @property
    def _host(self) -> str:
        return VERSION.sub("", self.api_url)

    @abstractmethod
    def _published(self, session: Session, post: Delivery) -> Iterator[Rows]:
        """The pages of the account's posts, newest first, back to where this one could be."""

    def _insights(self, session: Session, post_id: str, metrics: str) -> dict[str, Any]:
        """Empty for a token without the permission."""
        query = {"metric": metrics, "period": "lifetime"}  # or a metric also comes by day, under the same name
        reply = fields_of(self._call(session, "GET", f"{post_id}/insights", params=query))
        return {figure.get("name"): dig(figure, "values", 0, "value") for figure in reply.get("data") or ()}

    def _token_facts(self, session: Session) -> dict[str, Any]:
        """The token's scopes and expiry. Empty where the platform does not say."""
        asking = {"input_token": self._stored(session)["access_token"]}
        return fields_of(self._call(session, "GET", "debug_token", params=asking)).get("data") or {}

    def _not_created(self, session: Session, response: Response) -> NotWritten | Unknown:
        """For a create that gave no id. Even one that is throttled may publish."""
        return (None if response.is_server_error else self._refusal(session, response)) or Unknown(describe(response))

    def _listed(self, session: Session, post: Delivery, post_id: str) -> dict[str, Any] | None:
        return next(
            (found for page in self._published(session, post) for found in page if found["id"] == post_id), None
        )

    def _listing_since(self, session: Session, post: Delivery, path: str, fields: str) -> Iterator[Rows]:
        since = {"since": str(int(earliest(post).timestamp()))} if post.first_sent_at else {}
        return self._listing(session, self._stored(session), path, fields=fields, **since)

    def _listing(self, session: Session, tokens: Tokens, path: str, **query: str) -> Iterator[Rows]:
        def fetch(paging: Paging) -> tuple[Rows, Paging | None]:
            response = self._request(session, tokens, "GET", path, params={"limit": "100", **query, **paging})
            if "data" not in (reply := self._accepted(session, response)):
                raise unreadable(response)
            following = dict(parse_qsl(urlsplit(dig(reply, "paging", "next") or "").query))
            following.pop("access_token", None)  # it goes in a header
            return reply["data"], following

        return paged(fetch)

    def _accepted(self, session: Session, response: Response) -> dict[str, Any]:
        if response.status_code == 429 or error_code(response) in THROTTLED:
            raise Blocked(_throttled(response))
        return super()._accepted(session, response)

    def _refusal(self, session: Session, response: Response) -> NotWritten | None:
        if (code := error_code(response)) in DEAD_TOKEN:
            return self._token_refused(session, response)
        if code in NOT_PERMITTED:
            return NotWritten(f"the token lacks a permission ({describe(response)}); {self._remedy(session)}", "hold")
        if code == BLOCKED_BY_POLICY and error_subcode(response) in AGAINST_THIS_POST:
            return NotWritten(f"{self.platform}'s rules refuse this text or link ({describe(response)})", "fail")
        if code == BLOCKED_BY_POLICY:
            return NotWritten(f"{self.platform} has blocked the account for now ({describe(response)})", "hold")
        return None


def error_code(response: Response) -> Any:
    return dig(fields_of(response), "error", "code")


def error_subcode(response: Response) -> Any:
    return dig(fields_of(response), "error", "error_subcode")


def is_unknown(response: Response) -> bool:
    """The object, or the route, is not there."""
    return error_code(response) in NO_SUCH_OBJECT or response.status_code in (404, 405, 501)


def _number(value: Any) -> float:
    return value if isinstance(value, int | float) else 0


def _usages(response: Response) -> list[dict[str, Any]]:
    found = []
    with suppress(ValueError):
        found.append(json.loads(response.headers.get("x-app-usage", "")))
    with suppress(ValueError, AttributeError, TypeError):
        for usages in json.loads(response.headers.get("x-business-use-case-usage", "")).values():
            found.extend(usages)
    return [usage for usage in found if isinstance(usage, dict)]


def _throttled(response: Response) -> NotWritten:
    minutes = max((_number(usage.get("estimated_time_to_regain_access")) for usage in _usages(response)), default=0)
    wait = timedelta(seconds=min(minutes * 60, LONGEST_RETRY_AFTER.total_seconds()))
    return rate_limited(response, now() + wait if wait else None)


def require_allowance(response: Response) -> None:
    if any(_number(share) >= 100 for usage in _usages(response) for share in map(usage.get, SHARES)):
        raise Blocked(_throttled(response))
