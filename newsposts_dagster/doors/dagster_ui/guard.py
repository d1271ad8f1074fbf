"""Puts the desk's Host and Origin checks, and a sign-in, in front of Dagster's UI, which has none of its own."""

import hashlib
import hmac
from collections.abc import Callable
from html import escape
from urllib.parse import quote, urlencode, urlsplit

import psycopg
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from newsposts_dagster.actions.access import Actor, oversees_all
from newsposts_dagster.config import Config
from newsposts_dagster.core.secret_key import ExpiringTokens
from newsposts_dagster.doors.desk.guard import HEADERS, host_of, is_own_host, is_own_origin
from newsposts_dagster.doors.desk.sessions import SESSION_LIFETIME, Sessions
from newsposts_dagster.runtime.home import TOKEN_FILE, Home

API = "/graphql"
VERSIONS = "/server_info"  # what probes ask for; it holds only version numbers
POLICY_VIOLATION = 1008

_SIGN_IN = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark"><title>Sign in to Dagster</title>
<main><h1>Sign in to Dagster</h1>{wrong}
<p>Sign in to the newsposts desk in this browser, as someone who may approve for every title, or open the
Dagster link that <code>newsposts up</code> printed.
Then reload this page.</p>
<form>{kept}<p><label>Or paste the token from <code>data/{file}</code> in the home:
<input name="token" type="password" required></label> <button>Sign in</button></p></form>
<p>A script sends that token as <code>Authorization: Bearer TOKEN</code>.</p></main></html>"""


def _given_token(request: HTTPConnection) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return request.query_params.get("token", token if scheme.lower() in ("bearer", "token") else "").strip()


def _without_token(request: HTTPConnection) -> list[tuple[str, str]]:
    return [(name, value) for name, value in request.query_params.multi_items() if name != "token"]


class DagsterGuard:
    """Without a token, as in the demo, nobody has to sign in."""

    def __init__(self, app: ASGIApp, current_home: Callable[[], Home], token: str | None) -> None:
        self._app, self._current_home, self._token = app, current_home, token
        store = current_home().store
        self._editors = Sessions(store)
        with store.connect() as db:
            self._cookies = ExpiringTokens(
                store, db, f"dagster ui {token}"
            )  # a new token ends the sign-ins of the old one
        # Cookies ignore ports, so two homes on one machine need different names.
        self._cookie = f"newsposts_dagster_{hashlib.sha256(bytes(store.folder)).hexdigest()[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_unframed(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (b"x-frame-options", b"DENY")]
            await send(message)

        async def receive_while_signed_in() -> Message:
            """A websocket takes mutations too, and may outlast the sign-in that opened it."""
            message = await receive()
            if message["type"] != "websocket.receive" or not await run_in_threadpool(self._intercept, scope):
                return message
            await send({"type": "websocket.close", "code": POLICY_VIOLATION})
            return {"type": "websocket.disconnect", "code": POLICY_VIOLATION}

        answer = await run_in_threadpool(self._intercept, scope)
        if scope["type"] == "http":
            if answer:
                answer.headers.update(HEADERS)
            await (answer or self._app)(scope, receive, send_unframed)
        elif answer:
            await send({"type": "websocket.close", "code": POLICY_VIOLATION})
        else:
            await self._app(scope, receive_while_signed_in, send)

    def _intercept(self, scope: Scope) -> Response | None:
        """The answer to give in Dagster's place, if any."""
        request, config = HTTPConnection(scope), self._current_home().config
        as_served = config.model_copy(update={"public_url": config.dagster_url})
        if not is_own_host(host_of(request.headers), as_served, scope["server"][0]):
            return PlainTextResponse("Dagster does not answer to this host name; set dagster_url to use it.", 400)
        reads, to_api = scope.get("method") in ("GET", "HEAD"), scope["path"].rstrip("/") == API
        is_page = reads and not to_api and "origin" not in request.headers
        from_elsewhere = not is_own_origin(request.headers, as_served)
        if from_elsewhere and not (is_page and request.headers.get("sec-fetch-dest", "document") == "document"):
            return PlainTextResponse("This request came from another site, so nothing was done.", 403)
        if self._token and hmac.compare_digest(_given_token(request).encode(), self._token.encode()):
            if is_page and "token" in request.query_params:
                return self._sign_in(request, RedirectResponse(self._address(request), 303))
        elif self._token and not (reads and scope["path"] == VERSIONS):
            try:
                if not (self._cookies.read(request.cookies.get(self._cookie, "")) or self._oversees(request, config)):
                    return self._ask_to_sign_in(request)
            except psycopg.OperationalError:
                return PlainTextResponse("The database is away. Try again in a moment.", 503)
            # Dagster runs a mutation from a GET, and over plain HTTP a browser does not say where a link was.
            if reads and to_api and scope["query_string"]:
                return PlainTextResponse("Send a query by POST, or with the token.", 403)
        if from_elsewhere:  # a link can open the app, which is one page at every address, and nothing else
            scope.update(path="/", raw_path=b"/", query_string=b"")
        return None

    def _oversees(self, request: HTTPConnection, config: Config) -> bool:
        session = self._editors.of(request, config)
        return session is not None and oversees_all(config, Actor("desk", session.editor))

    @staticmethod
    def _address(request: HTTPConnection) -> str:
        query = urlencode(_without_token(request))
        return f"/{quote(request.scope['path'].lstrip('/'))}{'?' if query else ''}{query}"

    def _sign_in(self, request: HTTPConnection, response: Response) -> Response:
        public = urlsplit(self._current_home().config.dagster_url or "")
        response.set_cookie(
            self._cookie,
            self._cookies.make(True, SESSION_LIFETIME),
            max_age=int(SESSION_LIFETIME.total_seconds()),
            httponly=True,
            samesite="lax",  # a strict cookie is withheld after a click on an alert
            secure=public.scheme == "https" and host_of(request.headers) == public.hostname,
        )
        return response

    @staticmethod
    def _ask_to_sign_in(request: HTTPConnection) -> Response:
        """At the address that was asked for, so a link in an alert still leads to its run."""
        kept = "".join(
            f'<input type="hidden" name="{escape(name)}" value="{escape(value)}">'
            for name, value in _without_token(request)
            if len(request.scope["query_string"]) < 2000
        )
        wrong = "<p><strong>That token is not this home's.</strong></p>" if _given_token(request) else ""
        page = _SIGN_IN.format(wrong=wrong, kept=kept, file=TOKEN_FILE)
        return HTMLResponse(page, 401, {"WWW-Authenticate": "Bearer"})
