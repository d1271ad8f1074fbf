import asyncio
import gzip
import itertools
import socket
import time

import pytest

from newsposts_dagster.clients.http import limits
from newsposts_dagster.clients.http.fetch import Fetcher, FetchError, is_public
from newsposts_dagster_tests.fakes.server import Response, stall
from newsposts_dagster_tests.fakes.site import FakeSite


def get(url, trusted=(), **options):
    async def fetch():
        async with Fetcher(trusted) as fetcher:
            return await fetcher.get(url, **options)

    return asyncio.run(fetch())


@pytest.mark.parametrize("address", ["127.0.0.1", "10.1.2.3", "169.254.1.1", "100.64.0.1", "::1", "::ffff:10.0.0.1"])
def test_private_addresses_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "127.1"])
def test_a_private_address_is_not_contacted(site, host):
    with pytest.raises(FetchError):
        get(f"http://{host}:{site.port}/news.xml")
    assert site.requests == []


def test_a_name_that_resolves_to_a_private_address_is_not_contacted(site, monkeypatch):
    answer = [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", site.port))]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: answer)
    with pytest.raises(FetchError, match="private address"):
        get(f"http://news.example:{site.port}/news.xml")
    assert site.requests == []
    assert get(f"http://news.example:{site.port}/news.xml", trusted=["news.example"]).status == 200


def test_a_redirect_cannot_leave_the_sources_host_for_a_private_one(site):
    site.pages["/moved"] = Response(b"", 302, {"Location": f"http://localhost:{site.port}/news.xml"})
    with pytest.raises(FetchError, match="trusted_hosts"):
        get(f"{site.url}/moved", own_host="127.0.0.1")
    assert len(site.requests) == 1


def trickle():
    for _ in itertools.count():
        time.sleep(0.05)
        yield b" "


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (Response(b"", 302, {"Location": "/x"}), "redirects"),
        (Response(b"", 302, {"Location": "file:///etc/hostname"}), "only http"),
        (Response(b"x" * 1_000_001), "larger than"),
        (Response(gzip.compress(bytes(20_000_000)), headers={"Content-Encoding": "gzip"}), "larger than"),
        (Response(trickle()), "within 1 s"),
    ],
)
def test_an_answer_past_a_limit_is_refused_with_the_reason(site, response, reason):
    site.pages["/x"] = response
    with pytest.raises(FetchError, match=reason):
        get(f"{site.url}/x", own_host="127.0.0.1", max_bytes=1_000_000, timeout=1)


def test_credentials_follow_a_redirect_only_to_the_same_server(site):
    with FakeSite() as other:
        site.pages["/a"] = Response(b"", 302, {"Location": f"{site.url}/b"})
        site.pages["/b"] = Response(b"", 302, {"Location": other.feed_url()})
        headers = {"X-Api-Key": "k", "Accept": "text/xml"}
        get(f"http://me:pw@127.0.0.1:{site.port}/a", own_host="127.0.0.1", headers=headers)
    names = {"Authorization", *headers}
    sent = [names & set(request.headers) for request in (*site.requests, *other.requests)]
    assert sent == [names, names, {"Accept"}]


def get_all(urls, timeout):
    """Each status or error, in the order that they came."""

    async def fetch():
        async with Fetcher(["127.0.0.1"]) as fetcher:
            tasks = [asyncio.create_task(fetcher.get(url, timeout=timeout)) for url in urls]
            return [await outcome(task) for task in asyncio.as_completed(tasks)]

    async def outcome(task):
        try:
            return (await task).status
        except FetchError as error:
            return str(error)

    return asyncio.run(fetch())


def test_a_host_gets_a_few_requests_at_a_time_and_waiting_is_not_a_timeout(site):
    busy, peaks = [], []

    def slow(work):
        busy.append(None)
        peaks.append(len(busy))
        time.sleep(0.15)
        busy.pop()
        return work()

    site.inject("GET", ".*", slow, None)
    assert get_all([site.feed_url()] * 48, timeout=1) == [200] * 48
    assert max(peaks) == limits.PER_HOST


def test_hung_requests_do_not_keep_a_healthy_one_waiting(site, monkeypatch):
    monkeypatch.setattr(limits, "STALL", 0.1)
    site.inject("GET", "/hung.xml", stall(3), None)
    answers = get_all([site.feed_url("hung")] * 30 + [site.feed_url()], timeout=1)
    assert answers == [200] + ["no complete answer within 1 s"] * 30
