"""Feeds on 50 loopback hosts, which needs Linux. Run as a module, it serves them."""

import argparse
import asyncio
import contextlib
import random
import re
import runpy
import subprocess
import sys
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from email.utils import formatdate
from pathlib import Path

ENTRIES, HOSTS = 20, 50
VOCABULARY = "a the of on harbour bridge mayor’s vote crews reopen after storm tenants appeal Málaga ferry fares rise"
# In place of a latency. These feeds answer at once, and one in ten has a new entry at every second request.
ONE_IN_TEN = -1

Urls = Callable[[int, int], list[str]]  # from the number of feeds, and their latency in ms

_PATH = re.compile(rb"GET /(-?\d+)/feed/(\d+)\.xml ")
_OK = b"HTTP/1.1 200 OK\r\nETag: %s\r\nContent-Type: application/rss+xml; charset=utf-8\r\nContent-Length: %d\r\n\r\n%s"
_FIRST_ITEM = re.compile(rb"<item>.*?</item>", re.DOTALL)
_BEFORE_A_HOST = re.compile(rb"""((?:<link>\s*(?:<!\[CDATA\[)?|<link[^>]*href=["']|"url":\s*")https?://)""")


def _generated(number: int, port: int) -> bytes:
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


def _saved(folder: Path) -> list[bytes]:
    """Leaves out those whose reading would ask another host: indexes of sitemaps, and feeds of wrappers."""
    from newsposts_dagster.ingest.feeds.documents import NotAFeed
    from newsposts_dagster.ingest.feeds.parser import parse_feed
    from newsposts_dagster.ingest.feeds.wrappers import unwrapped

    bodies = []
    for path in sorted(folder.iterdir()):
        with contextlib.suppress(NotAFeed):
            feed = parse_feed(body := path.read_bytes())
            if feed.entries and not feed.parts and not any(unwrapped(entry).unresolved for entry in feed.entries):
                bodies.append(body)
    return bodies


def _bodies(feeds: int, port: int, given: Path | None) -> list[bytes]:
    if given is None:
        return [_generated(number, port) for number in range(feeds)]
    if given.is_file():
        return list(map(runpy.run_path(str(given))["build_feed"], range(feeds)))
    saved = _saved(given)  # each copy gets links of its own, or it would be the same stories again
    return [_BEFORE_A_HOST.sub(rb"\1n%d." % number, saved[number % len(saved)]) for number in range(feeds)]


def _host(number: int) -> str:
    return f"127.0.0.{2 + number % HOSTS}"


@contextlib.contextmanager
def serving(feeds: int, bodies: Path | None = None) -> Iterator[Urls]:
    """`bodies` is a folder of saved feeds, or a script with a function `build_feed(number)`."""
    from newsposts_dagster_tests.running import free_ports

    [port] = free_ports(1)
    command = [sys.executable, "-m", __name__, f"--feeds={feeds}", f"--port={port}"]
    command += [f"--bodies={bodies}"] if bodies else []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout and server.stdout.readline(), "the feed server did not start"
            yield lambda number, ms: [f"http://{_host(n)}:{port}/{ms}/feed/{n}.xml" for n in range(number)]
        finally:
            server.kill()  # in a background job, Dagster leaves SIGTERM ignored


async def _serve(bodies: list[bytes], port: int) -> None:
    asked, tags = Counter[int](), [b'"%d"' % zlib.crc32(body) for body in bodies]

    def answer(ms: int, number: int, request: bytes) -> bytes:
        body, tag = bodies[number], tags[number]
        if ms == ONE_IN_TEN and number % 10 == 0:
            asked[number] += 1
            if asked[number] % 2:
                body, tag = _FIRST_ITEM.sub(b"", body, count=1), b'"earlier"'
            else:
                body = re.sub(rb"(?<=<pubDate>)[^<]*", formatdate(usegmt=True).encode(), body, count=1)
        if tag in request:
            return b"HTTP/1.1 304 Not Modified\r\nETag: %s\r\n\r\n" % tag
        return _OK % (tag, len(body), body)

    # No web framework: the server shares the machine with what is measured, and aiohttp's takes twice the CPU.
    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(EOFError, ConnectionError), contextlib.closing(writer):
            while request := await reader.readuntil(b"\r\n\r\n"):
                if not (path := _PATH.match(request)):  # n8n's harness asks for /stats
                    writer.write(_OK % (b'""', 13, b'{"posts": []}'))
                    continue
                if (ms := int(path[1])) > 0:
                    await asyncio.sleep(ms / 1000)
                writer.write(answer(ms, int(path[2]), request))

    server = await asyncio.start_server(converse, list(map(_host, range(HOSTS))), port)
    print("ready", flush=True)
    await server.serve_forever()


def main(bodies: Path | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feeds", type=int, required=True)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--hosts", type=int, choices=[HOSTS])
    parser.add_argument("--bodies", type=Path, default=bodies)
    given = parser.parse_args()
    asyncio.run(_serve(_bodies(given.feeds, given.port, given.bodies), given.port))


if __name__ == "__main__":
    main()
