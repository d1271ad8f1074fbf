"""Feeds of 20 entries on 50 loopback hosts, which needs Linux. Run as a module, it serves them."""

import argparse
import asyncio
import contextlib
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from email.utils import formatdate
from pathlib import Path

from aiohttp import web

from newsposts_dagster_tests.running import free_ports

ENTRIES, HOSTS = 20, 50
VOCABULARY = "a the of on harbour bridge mayor’s vote crews reopen after storm tenants appeal Málaga ferry fares rise"

Urls = Callable[[int, int], list[str]]  # from the number of feeds, and their latency in ms


def _feed(number: int, port: int) -> bytes:
    draw, vocabulary = random.Random(number), VOCABULARY.split()

    def words(count: int) -> str:
        return " ".join(draw.choices(vocabulary, k=count))

    items = "".join(
        f"<item><title>{words(10)}</title><link>{link}?utm_source=rss&amp;p={entry}</link><guid>{link}</guid>"
        f"<author>{words(2)}</author><pubDate>{formatdate(time.time() - draw.randrange(10**5, 10**6))}</pubDate>"
        f'<description><![CDATA[<p>{words(80)} <a href="{link}">{words(4)}</a>&#8230;</p>'
        f'<img src="{link}.jpg"><p><em>{words(5)}</em> {words(80)}</p>]]></description></item>'
        for entry in range(ENTRIES)
        for link in [f"https://www.outlet{number}.example/news-{port}/story-{entry}"]
    )
    return f'<rss version="2.0"><channel><title>Outlet</title>{items}</channel></rss>'.encode()


def _host(number: int) -> str:
    return f"127.0.0.{2 + number % HOSTS}"


@contextlib.contextmanager
def serving(feeds: int, script: Path | None = None) -> Iterator[Urls]:
    """`script` is another server that takes the same options and paths."""
    [port] = free_ports(1)
    command = [sys.executable, *([script] if script else ["-m", __name__]), f"--feeds={feeds}", f"--port={port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout and server.stdout.readline(), "the feed server did not start"
            yield lambda number, ms: [f"http://{_host(n)}:{port}/{ms}/feed/{n}.xml" for n in range(number)]
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feeds", type=int, required=True)
    parser.add_argument("--port", type=int, required=True)
    given = parser.parse_args()
    bodies = [_feed(number, given.port) for number in range(given.feeds)]

    async def get(request: web.Request) -> web.Response:
        await asyncio.sleep(int(request.match_info["ms"]) / 1000)
        if "If-None-Match" in request.headers:
            return web.Response(status=304)
        return web.Response(body=bodies[int(request.match_info["number"])], headers={"ETag": '"1"'})

    app = web.Application()
    app.router.add_get("/{ms}/feed/{number}.xml", get)
    hosts = list(map(_host, range(HOSTS)))
    web.run_app(app, host=hosts, port=given.port, access_log=None, print=lambda _: print("ready", flush=True))


if __name__ == "__main__":
    main()
