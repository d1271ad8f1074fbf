"""Reads a platform's HTTP responses."""

from datetime import UTC, datetime
from typing import Any

from newsposts_dagster.channels.outcomes import Blocked, NotWritten
from newsposts_dagster.clients.http.wire import Response
from newsposts_dagster.core.clock import LONGEST_RETRY_AFTER, now, retry_after
from newsposts_dagster.core.text import explain


def describe(response: Response) -> str:
    words = "" if "html" in response.headers.get("content-type", "") else response.text
    return explain(f"HTTP {response.status_code} {words}", 200)


def body_of(response: Response) -> Any:
    """The JSON body, or None."""
    try:
        return response.json()
    except ValueError:
        return None


def rate_limited(response: Response, reset: datetime | None = None) -> NotWritten:
    """`reset` is the time in the platform's own header."""
    waits = filter(None, (reset, retry_after(response.headers.get("retry-after"), now())))
    until = max(waits, default=None)
    return NotWritten(f"rate limited ({describe(response)})", "wait", until and min(until, now() + LONGEST_RETRY_AFTER))


def unreadable(response: Response) -> Blocked:
    return Blocked(NotWritten(f"unexpected answer from {response.url.path}: {describe(response)}", "retry"))


def fields_of(response: Response) -> dict[str, Any]:
    """The JSON body if it is an object, or an empty one."""
    return body if isinstance(body := body_of(response), dict) else {}


def dig(value: Any, *keys: str | int) -> Any:
    """A nested field that a reply may lack, or None."""
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value


def counts(**given: Any) -> dict[str, int]:
    """The engagement figures that a reply had."""
    return {name: number for name, number in given.items() if isinstance(number, int)}


def epoch_time(seconds: Any) -> datetime | None:
    try:
        return datetime.fromtimestamp(float(seconds), UTC)
    except (TypeError, ValueError, OverflowError, OSError):
        return None
