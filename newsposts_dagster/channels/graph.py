"""What Facebook and Instagram share: the Graph API's errors, rate limits and listings."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import parse_qsl, urlsplit

from newsposts_dagster.channels.base import Delivery, Session, Tokens
from newsposts_dagster.channels.oauth import OAuthChannel
from newsposts_dagster.channels.outcomes import Blocked, NotWritten, Unknown
from newsposts_dagster.channels.responses import describe, dig, fields_of, rate_limited, unreadable
from newsposts_dagster.channels.timeline import page_numbers
from newsposts_dagster.core.clock import LONGEST_RETRY_AFTER, now
from newsposts_dagster.core.text import utf16_length

if TYPE_CHECKING:
    from httpx import Response

# Errors are told apart by code, since even a server's fault can arrive as HTTP 400.
DEAD_TOKEN = {102, 190}
NOT_PERMITTED = {10, *range(200, 300)}
THROTTLED = {4, 17, 32, 341, 613, 80001, 80002}
BLOCKED_BY_POLICY = 368
NO_SUCH_OBJECT = {10, 100}  # also said of a post that exists, during an outage

VERSION = re.compile(r"/(v\d+\.\d+)$")


class GraphChannel(OAuthChannel):
    platform: ClassVar[str]

    @classmethod
    def length(cls, text: str) -> int:
        return utf16_length(text)

    @property
    def _host(self) -> str:
        return VERSION.sub("", self.api_url)

    @abstractmethod
    def _published(self, session: Session, post: Delivery) -> Iterator[list[dict[str, Any]]]:
        """The pages of the account's posts, newest first, back to where this one could be."""

    def _insights(self, session: Session, post_id: str, metrics: str) -> dict[str, Any]:
        """Empty for a token without the permission."""
        reply = fields_of(self._call(session, "GET", f"{post_id}/insights", params={"metric": metrics}))
        return {figure.get("name"): dig(figure, "values", 0, "value") for figure in reply.get("data") or ()}

    def _not_created(self, session: Session, response: "Response") -> NotWritten | Unknown:
        """For a create that gave no id. Even one that is throttled may publish."""
        return (None if response.is_server_error else self._refusal(session, response)) or Unknown(describe(response))

    def _listed(self, session: Session, post: Delivery, post_id: str) -> dict[str, Any] | None:
        return next(
            (found for page in self._published(session, post) for found in page if found["id"] == post_id), None
        )

    def _listing(self, session: Session, tokens: Tokens, path: str, **query: str) -> Iterator[list[dict[str, Any]]]:
        for _ in page_numbers():
            response = self._request(session, tokens, "GET", path, params={"limit": "100", **query})
            if "data" not in (reply := self._accepted(session, response)):
                raise unreadable(response)
            yield reply["data"]
            if not (following := dig(reply, "paging", "next")):
                return
            query |= dict(parse_qsl(urlsplit(following).query))
            query.pop("access_token", None)  # it goes in a header

    def _accepted(self, session: Session, response: "Response") -> dict[str, Any]:
        if response.status_code == 429 or error_code(response) in THROTTLED:
            raise Blocked(_throttled(response))
        if refusal := self._refusal(session, response):
            raise Blocked(refusal)
        if not response.is_success or not (reply := fields_of(response)) or "error" in reply:
            raise unreadable(response)
        return reply

    def _refusal(self, session: Session, response: "Response") -> NotWritten | None:
        if (code := error_code(response)) in DEAD_TOKEN:
            return self._token_refused(session, response)
        if code in NOT_PERMITTED:
            return NotWritten(f"the token lacks a permission ({describe(response)}); {self._mend(session)}", "hold")
        if code == BLOCKED_BY_POLICY:
            return NotWritten(f"{self.platform} has blocked the account for now ({describe(response)})", "hold")
        return None


def error_code(response: "Response") -> Any:
    return dig(fields_of(response), "error", "code")


def is_unknown(response: "Response") -> bool:
    """The object, or the route, is not there."""
    return error_code(response) in NO_SUCH_OBJECT or response.status_code in (404, 405, 501)


def _number(value: Any) -> float:
    return value if isinstance(value, int | float) else 0


def _usages(response: "Response") -> list[dict[str, Any]]:
    found = []
    with suppress(ValueError):
        found.append(json.loads(response.headers.get("x-app-usage", "")))
    with suppress(ValueError, AttributeError, TypeError):
        for usages in json.loads(response.headers.get("x-business-use-case-usage", "")).values():
            found.extend(usages)
    return [usage for usage in found if isinstance(usage, dict)]


def _shares(usage: dict[str, Any]) -> list[Any]:
    """Percentages of the allowance."""
    return [usage.get(name) for name in ("call_count", "total_cputime", "total_time")]


def _throttled(response: "Response") -> NotWritten:
    minutes = max((_number(usage.get("estimated_time_to_regain_access")) for usage in _usages(response)), default=0)
    wait = timedelta(seconds=min(minutes * 60, LONGEST_RETRY_AFTER.total_seconds()))
    return rate_limited(response, now() + wait if wait else None)


def require_allowance(response: "Response") -> None:
    if any(_number(share) >= 100 for usage in _usages(response) for share in _shares(usage)):
        raise Blocked(_throttled(response))
