"""Asks hubs to start, renew or end subscriptions. A feed chooses its hub, so the address is guarded as a link is."""

import asyncio
import ipaddress
from collections.abc import Collection, Sequence
from urllib.parse import urljoin, urlsplit

from newsposts_dagster.clients.http.fetch import Fetcher, FetchError, Page
from newsposts_dagster.core.clock import now, retry_after
from newsposts_dagster.core.database import Db
from newsposts_dagster.ingest.push.subscriptions import LEASE, Subscription, note_failure, note_request

TIME_LIMIT = 5.0  # seconds; each redirect gets half the time of the request before it
MOST_REDIRECTS = 3
LARGEST_ANSWER = 1_000_000


def ask_hubs(db: Db, subscriptions: Sequence[Subscription], trusted_hosts: Collection[str]) -> None:
    async def ask_all() -> None:
        async with Fetcher(trusted_hosts) as fetcher:
            await asyncio.gather(*(ask_hub(db, fetcher, each) for each in subscriptions))

    asyncio.run(ask_all())


async def ask_hub(db: Db, fetcher: Fetcher, row: Subscription) -> None:
    """Most feeds name their hub by http, though it also speaks https, where alone it is given a secret."""
    parts = urlsplit(row.hub)
    secure = [parts._replace(scheme="https").geturl()] if parts.scheme == "http" and parts.port is None else []
    for url in (*secure, row.hub):
        try:
            page = await _post(db, fetcher, row, url)
        except FetchError as error:
            note_failure(db, row, row.quoted(str(error)), refused=False)
            continue
        if 200 <= page.status < 300:
            return
        said = page.body.decode(errors="replace") if "text/plain" in page.headers.get("Content-Type", "") else ""
        wait = retry_after(page.headers.get("Retry-After"), now())
        refusal = row.quoted(f"HTTP {page.status}: {said}" if said else f"HTTP {page.status}")
        note_failure(db, row, refusal, refused=page.status < 500, wait=wait)
        if wait or page.status == 429 or page.status >= 500:  # the hub is there, so http would only give up the secret
            return


async def _post(db: Db, fetcher: Fetcher, row: Subscription, url: str) -> Page:
    # Hubs from before WebSub need `hub.verify`, and the others must ignore it.
    form = {"hub.mode": row.mode, "hub.topic": row.topic, "hub.callback": row.callback, "hub.verify": "async"}
    if subscribing := row.mode == "subscribe":
        form["hub.lease_seconds"] = f"{LEASE.total_seconds():.0f}"
    for hop in range(1 + MOST_REDIRECTS):
        signed = subscribing and _is_confidential(url)
        note_request(db, row.token, signed=signed)
        sent = form | {"hub.secret": row.secret} if signed else form
        limit = TIME_LIMIT / 2**hop
        page = await fetcher.get(url, own_host=row.own_host, post=sent, timeout=limit, max_bytes=LARGEST_ANSWER)
        if page.status not in (307, 308) or "Location" not in page.headers:
            return page
        try:
            url = urljoin(url, page.headers["Location"])
        except ValueError:
            raise FetchError("it redirects to an address that cannot be read") from None
    raise FetchError(f"more than {MOST_REDIRECTS} redirects")


def _is_confidential(url: str) -> bool:
    parts = urlsplit(url)
    try:
        return parts.scheme == "https" or ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return parts.hostname == "localhost"
