"""Checks a request's token, then its rate, then its body's size. Nothing is parsed for a stranger."""

import math
import time
from collections.abc import Callable

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from newsposts_dagster.core.secrets import remember
from newsposts_dagster.doors.api.caller import connected
from newsposts_dagster.doors.api.errors import ApiError, error_response
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.store.api_tokens import Token, is_token, use_token

DOCUMENT = "/openapi.json"  # the only path that needs no token
LARGEST_BODY = 8_000_000  # bytes
BODY_SECONDS = 30
READS_A_MINUTE = 600  # for each token
WRITES_A_MINUTE = 120
# Each has threads of its own, so that neither a flood nor slow pages of submitted links hold up the rest, or the desk.
CHECKS_AT_ONCE = 2
READS_AT_ONCE = 4
WRITES_AT_ONCE = 12


class Rate:
    """A token bucket for each key, which holds a minute's worth."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._full_at: dict[str, float] = {}

    def spend(self, key: str, now: float) -> None:
        full_at = max(self._full_at.get(key, now), now) + 60 / self._per_minute
        if (wait := math.ceil(round(full_at - now - 60, 6))) > 0:
            message = f"a token may make {self._per_minute} such requests a minute; try again in {wait} s"
            raise ApiError(429, "too_many_requests", message, headers={"Retry-After": str(wait)})
        self._full_at[key] = full_at


def _unauthorised(message: str) -> ApiError:
    return ApiError(401, "unauthorised", message, headers={"WWW-Authenticate": "Bearer"})


def _look_up(home: Home, secret: str) -> Token | None:
    with connected(home.store) as db:
        token = use_token(db, secret)
    if not token or all(editor.name != token.editor for editor in home.config.everyone):
        return None
    remember(secret)
    return token


async def _read_json(request: Request) -> bytes:
    too_large = ApiError(413, "too_large", f"a body may be up to {LARGEST_BODY // 1_000_000} MB")
    if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
        raise too_large
    body = bytearray()
    try:
        with anyio.fail_after(BODY_SECONDS):
            async for chunk in request.stream():  # a chunked body states no length
                body += chunk
                if len(body) > LARGEST_BODY:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise ApiError(408, "too_slow", f"the body did not arrive within {BODY_SECONDS} s") from None
    if body and request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise ApiError(415, "not_json", "send JSON, with Content-Type: application/json")
    return bytes(body)


class Gate:
    def __init__(self, app: ASGIApp, current_home: Callable[[], Home]) -> None:
        self._app, self._current_home = app, current_home
        self._checks = anyio.CapacityLimiter(CHECKS_AT_ONCE)
        self._reads = Rate(READS_A_MINUTE), anyio.Semaphore(READS_AT_ONCE)
        self._writes = Rate(WRITES_A_MINUTE), anyio.Semaphore(WRITES_AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            answer = await self._answer(Request(scope, receive))
        except Exception as error:
            await error_response(error)(scope, receive, send)
        else:
            for message in answer:
                await send(message)

    async def _answer(self, request: Request) -> list[Message]:
        """Whole, so that a client that reads slowly holds no turn."""
        rate, turn = self._writes if request.method == "POST" else self._reads
        request.state.home, body, answer = self._current_home(), b"", []
        if request.scope["path"] != request.scope["root_path"] + DOCUMENT:
            request.state.token = await self._token_of(request)
            rate.spend(request.state.token.id, time.monotonic())
            body = await _read_json(request) if request.method == "POST" else b""

        async def receive() -> Message:
            return {"type": "http.request", "body": body}

        async def send(message: Message) -> None:
            answer.append(message)

        async with turn:
            await self._app(request.scope, receive, send)
        return answer

    async def _token_of(self, request: Request) -> Token:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise _unauthorised("send Authorization: Bearer TOKEN, with a token from newsposts token EDITOR")
        if is_token(secret := secret.strip()) and (
            token := await anyio.to_thread.run_sync(_look_up, request.state.home, secret, limiter=self._checks)
        ):
            return token
        raise _unauthorised("that token is not valid: it is mistyped or revoked, or its editor has left")
