"""HTTP to platforms: one request per call, with a hard deadline. A failure says whether the request was sent."""

import asyncio
import functools
import logging
import ssl
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, TypeAlias

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.text import explain

if TYPE_CHECKING:
    import httpx

Response: TypeAlias = "httpx.Response"  # for annotations: httpx is slow to import

logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs each address, and some are secrets


class WireError(Exception):
    """No response came."""


class NotSent(WireError):
    """The request never left."""


class NoReply(WireError):
    """The request may have arrived."""


@functools.cache
def _tls() -> ssl.SSLContext:
    import httpx

    return httpx.create_ssl_context()


class Wire:
    """Never retries and never follows a redirect. Use it from one thread."""

    def __init__(self, timeout: timedelta) -> None:
        self.timeout = timeout
        self.deadline: datetime | None = None  # while set, it bounds all requests together
        self.answered = 0
        self._loop = asyncio.Runner()
        self._client: httpx.AsyncClient | None = None

    def request(self, method: str, url: str, **options: Any) -> Response:
        import httpx

        if self._client is None:
            # Without keep-alive, a connection that went stale cannot turn a clean send into an unknown one.
            limits = httpx.Limits(max_keepalive_connections=0)
            self._client = httpx.AsyncClient(verify=_tls(), timeout=None, limits=limits)
        left = (self.deadline - now() if self.deadline else self.timeout).total_seconds()
        if left <= 0:
            raise NotSent("the attempt's deadline passed before the request left")
        # httpx's own timeouts are per read, which a trickling server outlasts.
        sending = self._client.request(method, url, timeout=httpx.Timeout(None, connect=left / 2), **options)
        try:
            response = self._loop.run(asyncio.wait_for(sending, left))
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
            raise NotSent(f"cannot connect: {explain(error)}") from None
        except TimeoutError:
            raise NoReply(f"no reply within {left:.0f} s") from None
        except httpx.HTTPError as error:
            raise NoReply(f"the reply was lost: {explain(error)}") from None
        self.answered += 1
        return response

    def close(self) -> None:
        if self._client is not None:
            self._loop.run(self._client.aclose())
        self._loop.close()
