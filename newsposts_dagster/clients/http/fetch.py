"""The guarded fetcher: the only way to read a URL that a stranger chose."""

import asyncio
import ipaddress
import socket
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import TracebackType
from typing import IO, Self

import aiohttp
from aiohttp.abc import ResolveResult
from yarl import URL

from newsposts_dagster.clients.http.limits import Host, Memory, Share
from newsposts_dagster.core.text import explain

TIMEOUT = 8.0
MAX_BYTES = 50_000_000
LARGEST_PAGE = 5_000_000  # of a story
MAX_REDIRECTS = 10
FEW_HOSTS = 64  # whose first connections are kept open
USER_AGENT = "newsposts/0.1 (feed reader)"

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_PERMANENT = (301, 308)
_REDIRECTS = (*_PERMANENT, 302, 303, 307)
_PUBLIC_HEADERS = {"accept", "accept-language", "if-modified-since", "if-none-match", "user-agent"}
_share = ContextVar[Share | None]("share", default=None)


class FetchError(Exception):
    """No usable response came. The message says why."""


class PrivateAddress(FetchError):
    """Nothing was sent to it."""


class Dropped(FetchError):
    """The connection broke, which asking again may cure."""


@dataclass(frozen=True)
class Page:
    url: str  # after redirects
    status: int
    headers: Mapping[str, str]
    body: bytes
    moved: bool = False  # there were redirects, and every one was permanent
    permanent_url: str = ""  # where the permanent redirects at the start of the chain lead, if there are any

    @property
    def is_html(self) -> bool:
        return "html" in self.headers.get("Content-Type", "html").lower()

    def require_ok(self) -> Self:
        if self.status != 200:
            raise FetchError(f"HTTP {self.status}")
        return self


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        inner = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        ip = inner or ip
    return ip.is_global and not ip.is_multicast and not ip.is_reserved


def _private(host: str) -> FetchError:
    return PrivateAddress(f"{host} is a private address; add it to trusted_hosts to allow it")


class _PublicResolver(aiohttp.ThreadedResolver):
    """Checks the addresses that will be connected to, so DNS cannot answer differently in between."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await super().resolve(host, port, family)
        if not all(is_public(result["host"]) for result in found):
            raise _private(host)
        return found


class Fetcher:
    def __init__(self, trusted_hosts: Collection[str] = ()) -> None:
        self._trusted = {host.lower() for host in trusted_hosts}
        self._hosts = defaultdict[str | None, Host](Host)
        self._memory = Memory()
        self._sessions: dict[tuple[bool, bool], aiohttp.ClientSession] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        for session in self._sessions.values():
            await session.close()

    @contextmanager
    def holding(self) -> Iterator[None]:
        """What this task downloads in the block counts as memory in use until the block ends."""
        with closing(Share(self._memory)) as share:
            token = _share.set(share)
            try:
                yield
            finally:
                _share.reset(token)

    async def get(
        self,
        url: str,
        *,
        own_host: str | None = None,
        headers: Mapping[str, str] | None = None,
        max_bytes: int = MAX_BYTES,
        timeout: float = TIMEOUT,
        body: bool = True,
        post: Mapping[str, str] | bytes | None = None,
        follow: bool = True,
        into: IO[bytes] | None = None,
    ) -> Page:
        """Follow redirects within one time limit. `own_host` is the configured source's, which may be private.

        With `post`, a form or raw bytes, it is a POST, and a redirect is not followed.
        With `into`, the body is written there and not kept.
        """
        try:
            async with asyncio.timeout(timeout) as limit:
                target, sent, hops = URL(url), dict(headers or {}), list[int]()
                jar: aiohttp.CookieJar | None = None  # some sites redirect until their cookie comes back
                permanent = ""
                while len(hops) <= MAX_REDIRECTS:
                    if moved := bool(hops) and all(hop in _PERMANENT for hop in hops):
                        permanent = str(target.with_user(None))
                    trusted, host = self._check(target, own_host), self._hosts[target.raw_host]
                    await host.enter(limit)
                    try:
                        # Most hosts are asked once, and a thousand idle connections would use up the file limit.
                        keep_alive = host.asked > 1 or len(self._hosts) <= FEW_HOSTS
                        async with self._session(trusted, keep_alive).request(
                            "GET" if post is None else "POST",
                            target,
                            headers=_with_cookies(sent, jar, target),
                            data=post,
                            allow_redirects=False,
                        ) as response:
                            status, location = response.status, response.headers.get("Location")
                            if not (follow and post is None and status in _REDIRECTS and location):
                                content = await self._read(response, max_bytes, limit, into) if body else b""
                                landed = str(target.with_user(None))
                                return Page(landed, status, response.headers, content, moved, permanent)
                    finally:
                        host.leave()
                    hops.append(status)
                    if response.cookies:
                        jar = aiohttp.CookieJar(unsafe=True) if jar is None else jar
                        jar.update_cookies(response.cookies, target)
                    target, sent = _redirected(target, target.join(URL(location)), sent)
        except TimeoutError:
            raise FetchError(f"no complete answer within {timeout:g} s") from None
        except aiohttp.ClientConnectorError as error:
            raise FetchError(explain(f"cannot connect to {error.host}: {error.strerror or error.os_error}")) from None
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientPayloadError) as error:
            raise Dropped(explain(error)) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise FetchError(explain(error)) from None
        raise FetchError(f"more than {MAX_REDIRECTS} redirects")

    async def _read(
        self, response: aiohttp.ClientResponse, most: int, limit: asyncio.Timeout, into: IO[bytes] | None
    ) -> bytes:
        chunks, size, share = list[bytes](), 0, _share.get()
        keep = into.write if into else chunks.append
        if (response.content_length or 0) <= most:
            # The chunks are already decompressed, so a bomb is counted at its true size.
            while (chunk := await response.content.readany()) and (size := size + len(chunk)) <= most:
                keep(chunk)
                if share:
                    await share.grow(len(chunk), limit)
            if size <= most:
                return b"".join(chunks)
        chunks.clear()  # the traceback keeps this frame alive
        raise FetchError(f"larger than the limit of {most / 1e6:g} MB")

    def _session(self, trusted: bool, keep_alive: bool) -> aiohttp.ClientSession:
        if (trusted, keep_alive) not in self._sessions:
            resolver = aiohttp.ThreadedResolver() if trusted else _PublicResolver()
            self._sessions[trusted, keep_alive] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, resolver=resolver, force_close=not keep_alive),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": USER_AGENT},
                timeout=aiohttp.ClientTimeout(),
                max_field_size=65536,  # content security policies outgrow the default
            )
        return self._sessions[trusted, keep_alive]

    def _check(self, url: URL, own_host: str | None) -> bool:
        """Whether the host may be private. Raises if the address is not to be fetched."""
        host = url.raw_host
        if url.scheme not in ("http", "https") or not host:
            raise FetchError("only http and https addresses are fetched")
        if own_host in (host, url.host) or not self._trusted.isdisjoint((host, url.host, f"{host}:{url.port}")):
            return True
        # aiohttp connects to anything that looks like an address without asking the resolver.
        if (":" in host or host.replace(".", "").isdigit()) and not is_public(host):
            raise _private(host)
        return False


def _with_cookies(headers: dict[str, str], jar: aiohttp.CookieJar | None, url: URL) -> dict[str, str]:
    if jar is None or not (cookies := [f"{c.key}={c.coded_value}" for c in jar.filter_cookies(url).values()]):
        return headers
    return headers | {"Cookie": "; ".join(filter(None, (headers.get("Cookie"), *cookies)))}


def _redirected(old: URL, new: URL, headers: dict[str, str]) -> tuple[URL, dict[str, str]]:
    """Credentials follow a redirect only to the same server, or to its https side."""
    upgraded = (old.scheme, old.port, new.scheme, new.port) == ("http", 80, "https", 443)
    if old.raw_host != new.raw_host or not (upgraded or (old.scheme, old.port) == (new.scheme, new.port)):
        return new, {name: value for name, value in headers.items() if name.lower() in _PUBLIC_HEADERS}
    return new.with_user(old.user).with_password(old.password) if old.user and not new.user else new, headers
