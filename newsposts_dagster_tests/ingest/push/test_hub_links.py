"""Discovery alone: no hub is asked."""

import json

import pytest
from multidict import CIMultiDict

from newsposts_dagster.clients.http.fetch import Page
from newsposts_dagster.ingest.push.hub_links import find_offer
from newsposts_dagster_tests.newsroom import shared_data

URL, HUB, SELF = "https://news.example/feed", "https://hub.example/", "https://news.example/self"
TOKEN = "k3J9x2LmQ8pZ7vN4"
LINKS = f'<link rel="hub" href="{HUB}"/><link rel="self" href="{SELF}"/>'
ENTRY = '<entry><link rel="self" href="/1"/><link rel="hub" href="/planted"/></entry>'


def atom(inside):
    return f'<?xml version="1.0"?>\n<feed xmlns="http://www.w3.org/2005/Atom">{inside}</feed>'


def offer(body, *links, url=URL):
    page = Page(url, 200, CIMultiDict(("link", each) for each in links), body.encode() if type(body) is str else body)
    return find_offer(page, url)


@pytest.mark.parametrize(
    ("body", "headers", "expected"),
    [
        (atom(LINKS + ENTRY), [], ([HUB], SELF)),
        (atom(ENTRY * 2 + LINKS), [], ([HUB], SELF)),
        (atom(ENTRY), [], None),
        (atom("<link href='/hub?a=1&b=2' rel='hub'/>"), [], (["https://news.example/hub?a=1&b=2"], URL)),
        (atom('<link rel="hub" href="ftp://a.example/"/><link rel="hub" href="http://["/><link rel="hub"/>'), [], None),
        (
            atom(LINKS),
            ["</one>; rel=hub", '</a,b>; title="x, <y>"; rel="self alternate"'],
            ([f"{URL[:-4]}one"], f"{URL[:-4]}a,b"),
        ),
        (atom(LINKS), ['</wp-json/>; rel="https://api.w.org/"'], ([HUB], SELF)),
        (atom(""), [f'<{HUB}>; rel="hub", <{SELF}>; REL="Self"'], ([HUB], SELF)),
        (
            json.dumps({"feed_url": SELF, "hubs": [{"type": "rssCloud", "url": URL}, {"type": "WebSub", "url": HUB}]}),
            [],
            ([HUB], SELF),
        ),
        (json.dumps({"hubs": [7]}), [], None),
    ],
    ids=range(10),
)
def test_headers_come_first_and_then_the_feeds_own_links(body, headers, expected):
    assert offer(body, *headers) == expected


@pytest.mark.parametrize("url", [f"{URL}/{TOKEN}", f"{URL}?token=sesame", f"{URL}?u={TOKEN}"])
def test_a_hub_is_never_told_a_private_feeds_token(url):
    assert offer(atom(LINKS.replace(SELF, url)), url=url) is None
    assert offer(atom(LINKS), url=url) == ([HUB], SELF)


def test_real_feeds_give_what_feedparser_finds_in_them():
    import feedparser

    found = 0
    for file in shared_data("feeds").glob("*.xml"):
        if b'rel="hub"' in (body := file.read_bytes()):
            links = feedparser.parse(body, sanitize_html=False).feed.links
            hubs, topic = offer(body)
            assert hubs == [link.href for link in links if link.rel == "hub"], file
            assert topic == next(link.href for link in links if link.rel == "self"), file
            found += 1
    assert found >= 10
