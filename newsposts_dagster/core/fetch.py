"""The guarded fetcher: the only way to read a URL that a stranger chose."""

import asyncio
import ipaddress
import socket
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from types import TracebackType
from typing import Self

import aiohttp
from aiohttp.abc import ResolveResult
from yarl import URL

from newsposts_dagster.core.text import explain

TIMEOUT = 8.0
MAX_BYTES = 50_000_000
MAX_REDIRECTS = 10
USER_AGENT = "newsposts/0.1 (feed reader)"

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class FetchError(Exception):
    """No usable response came. The message says why."""


@dataclass(frozen=True)
class Page:
    url: str  # after redirects
    status: int
    headers: Mapping[str, str]
    body: bytes


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        inner = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        ip = inner or ip
    return ip.is_global and not ip.is_multicast and not ip.is_reserved


def _private(host: str) -> FetchError:
    return FetchError(f"{host} is a private address; add it to trusted_hosts to allow it")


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

    async def __aenter__(self) -> Self:
        self._open, self._guarded = (
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, resolver=resolver),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": USER_AGENT},
                timeout=aiohttp.ClientTimeout(),
                max_field_size=65536,  # content security policies outgrow the default
            )
            for resolver in (aiohttp.ThreadedResolver(), _PublicResolver())
        )
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await self._open.close()
        await self._guarded.close()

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
    ) -> Page:
        """Follow redirects within one time limit. `own_host` is the configured source's, which may be private.

        With `post`, a form or raw bytes, it is a POST, and a redirect is not followed.
        """
        try:
            async with asyncio.timeout(timeout):
                target, method = URL(url), "GET" if post is None else "POST"
                for _ in range(MAX_REDIRECTS + 1):
                    session = self._session_for(target, own_host)
                    async with session.request(
                        method, target, headers=headers, data=post, allow_redirects=False
                    ) as response:
                        moved = response.status in (301, 302, 303, 307, 308) and "Location" in response.headers
                        if post is not None or not moved:
                            content = await _read(response, max_bytes) if body else b""
                            return Page(str(target.with_user(None)), response.status, response.headers, content)
                        target = target.join(URL(response.headers["Location"]))
        except TimeoutError:
            raise FetchError(f"no complete answer within {timeout:g} s") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise FetchError(explain(error)) from None
        raise FetchError(f"more than {MAX_REDIRECTS} redirects")

    def _session_for(self, url: URL, own_host: str | None) -> aiohttp.ClientSession:
        host = url.raw_host
        if url.scheme not in ("http", "https") or not host:
            raise FetchError("only http and https addresses are fetched")
        if own_host in (host, url.host) or not self._trusted.isdisjoint((host, url.host, f"{host}:{url.port}")):
            return self._open
        # aiohttp connects to anything that looks like an address without asking the resolver.
        if (":" in host or host.replace(".", "").isdigit()) and not is_public(host):
            raise _private(host)
        return self._guarded


async def _read(response: aiohttp.ClientResponse, limit: int) -> bytes:
    too_large = FetchError(f"larger than the limit of {limit / 1e6:g} MB")
    if (response.content_length or 0) > limit:
        raise too_large
    body = bytearray()
    async for chunk in response.content.iter_any():  # already decompressed, so a bomb is counted at its true size
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)
