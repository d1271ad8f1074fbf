"""The cost of polling 1,000 feeds of 20 entries on loopback, on Linux: python -m benchmarks.polling"""

import multiprocessing
import random
import socket
import time
from email.utils import formatdate

import psutil
from aiohttp import web

from benchmarks.campaign.rounds import scratch_room
from newsposts_dagster.ingest.poll import poll

FEEDS, ENTRIES, HOSTS = 1000, 20, 50
VOCABULARY = "a the of on harbour bridge mayor’s vote crews reopen after storm tenants appeal Málaga ferry fares rise"


def feed(number: int) -> bytes:
    draw, vocabulary = random.Random(number), VOCABULARY.split()

    def words(count: int) -> str:
        return " ".join(draw.choices(vocabulary, k=count))

    items = "".join(
        f"<item><title>{words(10)}</title><link>{link}?utm_source=rss&amp;p={entry}</link><guid>{link}</guid>"
        f"<author>{words(2)}</author><pubDate>{formatdate(time.time() - draw.randrange(10**6))}</pubDate>"
        f'<description><![CDATA[<p>{words(80)} <a href="{link}">{words(4)}</a>&#8230;</p>'
        f'<img src="{link}.jpg"><p><em>{words(5)}</em> {words(80)}</p>]]></description></item>'
        for entry in range(ENTRIES)
        for link in [f"https://www.outlet{number}.example/news/story-{entry}"]
    )
    return f'<rss version="2.0"><channel><title>Outlet</title>{items}</channel></rss>'.encode()


def serve(sockets: list[socket.socket], bodies: list[bytes]) -> None:
    async def get(request: web.Request) -> web.Response:
        if "If-None-Match" in request.headers:
            return web.Response(status=304)
        return web.Response(body=bodies[int(request.match_info["number"])], headers={"ETag": '"1"'})

    app = web.Application()
    app.router.add_get("/{number}", get)
    web.run_app(app, sock=sockets, print=None, access_log=None)


def main() -> None:
    sockets = [socket.create_server((f"127.0.0.{2 + host}", 0)) for host in range(HOSTS)]
    urls = ["http://{}:{}/{}".format(*sockets[number % HOSTS].getsockname(), number) for number in range(FEEDS)]
    server = multiprocessing.get_context("fork").Process(target=serve, args=(sockets, list(map(feed, range(FEEDS)))))
    server.start()
    try:
        with scratch_room() as room:
            room.configure(sources=urls)
            backend = psutil.Process(room.db.info.backend_pid)
            print("| Poll | Entries stored | Wall s | CPU s | of which Postgres |\n|---|--:|--:|--:|--:|")
            for name in ("all new", "unchanged", "unchanged"):
                wall, own, postgres = time.perf_counter(), time.process_time(), sum(backend.cpu_times()[:2])
                polled = poll(room.db, room.config, room.live_run(), everything=True)
                wall, own = time.perf_counter() - wall, time.process_time() - own
                postgres = sum(backend.cpu_times()[:2]) - postgres
                assert not polled.problems, polled.summary
                print(f"| {name} | {polled.entries:,} | {wall:.2f} | {own + postgres:.2f} | {postgres:.2f} |")
    finally:
        server.terminate()


if __name__ == "__main__":
    main()
