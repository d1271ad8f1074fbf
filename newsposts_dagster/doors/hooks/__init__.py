"""Addresses that other servers call, under /hooks on the desk's port. They take no sign-in, cookie or origin check.

No body is parsed or kept. No answer is 410, at which Ghost deletes a webhook and a hub may end a subscription.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import psycopg
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route

from newsposts_dagster.core.database import Db
from newsposts_dagster.doors.hooks.receiver import Receiver
from newsposts_dagster.ingest.push.hooks import ping_hook
from newsposts_dagster.ingest.push.pings import ping
from newsposts_dagster.ingest.push.subscriptions import CALLBACK_PATH, SignatureCheck, answer_hub, find_subscription
from newsposts_dagster.runtime.home import Home

LARGEST_BODY = 50_000_000  # as of a feed, which a hub may send whole
DELIVERY_SECONDS = 20
DRAIN_SECONDS = 1  # Ghost waits for two

_Endpoint = Callable[[Receiver, Request, str], Awaitable[Response | None]]


async def _read_body(request: Request, seconds: float, take: Callable[[bytes], object] = len) -> bool:
    """Whether all of it came, within the limits. A sender that is answered in mid-body may see only a reset."""
    size = 0
    with suppress(TimeoutError, ClientDisconnect):
        async with asyncio.timeout(seconds):
            async for piece in request.stream():
                if (size := size + len(piece)) > LARGEST_BODY:
                    return False
                take(piece)
            return True
    return False


async def _hook(receiver: Receiver, request: Request, token: str) -> Response | None:
    # Before the body: WordPress does not wait for an answer.
    if not await receiver.as_owner("source_hooks", token, lambda db, home: ping_hook(db, home.config, token)):
        return None
    await _read_body(request, DRAIN_SECONDS)
    return PlainTextResponse("Accepted.\n", 202)


async def _verification(receiver: Receiver, request: Request, token: str) -> Response | None:
    body = await receiver.as_owner(
        "websub_subscriptions", token, lambda db, _: answer_hub(db, token, request.query_params)
    )
    return None if body is None else PlainTextResponse(body)


async def _delivery(receiver: Receiver, request: Request, token: str) -> Response | None:
    """One with a wrong signature gets the same answer, as WebSub advises."""
    if not (row := await receiver.as_owner("websub_subscriptions", token, lambda db, _: find_subscription(db, token))):
        return None
    check = SignatureCheck(row.secret, request.headers.get("x-hub-signature", ""))
    whole = await _read_body(request, DELIVERY_SECONDS, check.update)

    def ping_source(db: Db, _: Home) -> None:
        ping(db, row.address)

    if row.mode == "subscribe" and (not row.signed or (whole and check.passes)):
        await receiver.as_owner("websub_subscriptions", token, ping_source)
    return PlainTextResponse("Accepted.\n", 202)


def routes(current_home: Callable[[], Home]) -> list[BaseRoute]:
    receiver = Receiver(current_home)

    def route(method: str, path: str, handle: _Endpoint) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                response = await handle(receiver, request, request.path_params["token"])
            except psycopg.OperationalError:
                return PlainTextResponse("The database is away. Try again.\n", 503, {"Retry-After": "10"})
            return response or PlainTextResponse("Not found.\n", 404)

        return Route(path, endpoint, methods=[method])

    return [
        route("GET", f"{CALLBACK_PATH}/{{token}}", _verification),
        route("POST", f"{CALLBACK_PATH}/{{token}}", _delivery),
        route("POST", "/{token}", _hook),
        route("POST", "/{token}/", _hook),  # few senders would follow a redirect
    ]
