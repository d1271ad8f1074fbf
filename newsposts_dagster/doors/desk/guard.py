"""Checks each request's host and origin, and adds security headers to each response."""

import ipaddress
import re
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from newsposts_dagster.config import Config
from newsposts_dagster.core.desk_paths import PREFIX
from newsposts_dagster.doors.desk.pages import root_of
from newsposts_dagster.runtime.home import Home

_STATIC = re.compile(rf"({PREFIX}/[^/]+)?/static/")
# Each request there carries its own secret, which another site cannot supply. A server may call by any host name.
_WITHOUT_COOKIES = ("/api/", "/hooks/")

POLICY = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'"
HEADERS = {
    "Content-Security-Policy": (
        f"{POLICY}; style-src 'self'; script-src 'self'; img-src 'self'; media-src 'self'; connect-src 'self'; "
        "form-action 'self'"
    ),
    "Referrer-Policy": "same-origin",  # under no-referrer, browsers also withhold a form's Origin
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def host_of(headers: Headers) -> str | None:
    try:
        return urlsplit(f"//{headers.get('host', '')}").hostname
    except ValueError:
        return None


def is_own_host(host: str | None, config: Config, listening_on: str) -> bool:
    """Any other name may be a stranger's, made to resolve to this machine."""
    try:
        return ipaddress.ip_address(host or "").is_loopback or host == listening_on
    except ValueError:
        return host is not None and host in ("localhost", urlsplit(config.public_url or "").hostname)


def is_own_origin(headers: Headers, config: Config) -> bool:
    """Cookies ignore ports, so a page on another port of this host is a stranger too."""
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    own = (headers.get("host"), urlsplit(config.public_url or "").netloc or None)
    return "origin" not in headers or headers["origin"].partition("://")[2] in own


def _refusal(scope: Scope, config: Config) -> ASGIApp | None:
    if scope["path"].startswith(_WITHOUT_COOKIES):
        return None
    headers = Headers(scope=scope)
    if not is_own_host(host_of(headers), config, scope["server"][0]):
        return PlainTextResponse("The desk does not answer to this host name; set public_url to use it.", 400)
    if scope["method"] not in ("GET", "HEAD") and not is_own_origin(headers, config):
        return PlainTextResponse("This request came from another site, so nothing was changed.", 403)
    return None


class Guard:
    def __init__(self, app: ASGIApp, current_home: Callable[[], Home]) -> None:
        self._app, self._current_home = app, current_home

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                given = MutableHeaders(scope=message)
                if _STATIC.match(scope["path"]) and message["status"] in (200, 304):
                    given["Cache-Control"] = "max-age=86400"
                for name, value in HEADERS.items():
                    given.setdefault(name, value)
            await send(message)

        config = self._current_home().config
        root = root_of(config)
        if root and f"{scope['path']}/".startswith(f"{root}/"):  # a proxy may or may not have taken it off
            scope["path"] = scope["path"].removeprefix(root) or "/"
        await (_refusal(scope, config) or self._app)(scope, receive, send_with_headers)
