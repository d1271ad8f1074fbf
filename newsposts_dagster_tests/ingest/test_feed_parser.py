import json

import pytest

from newsposts_dagster.ingest.feeds.documents import NotAFeed
from newsposts_dagster.ingest.feeds.parser import parse_feed


def rss(*items, declaration=""):
    body = "".join(f"<item>{item}</item>" for item in items)
    return f'{declaration}<rss version="2.0"><channel><title>News</title>{body}</channel></rss>'


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("<![CDATA[R&amp;D chief&#8217;s plan]]>", "R&D chief’s plan"),
        ("Why Vec&lt;T&gt; beats the &lt;dialog&gt; tag", "Why Vec<T> beats the <dialog> tag"),
        ("A &lt;b&gt;bold&lt;/b&gt;\n  move", "A bold move"),
        ("Rates < 5% for now", "Rates < 5% for now"),
        ("Cars&amp;notes", "Cars&notes"),
        ("Q&A with AT&T", "Q&A with AT&T"),
        ("Caf&eacute; opens&nbsp;today", "Café opens today"),
    ],
)
def test_a_title_is_plain_text(written, read):
    [entry] = parse_feed(rss(f"<title>{written}</title><link>https://a.example/1</link>").encode()).entries
    assert entry.title == read


@pytest.mark.parametrize(
    ("encoding", "declared", "header"),
    [("cp1251", True, None), ("cp1251", False, "text/xml; charset=windows-1251"), ("utf-16", True, None)],
)
def test_cyrillic_is_readable(encoding, declared, header):
    declaration = f'<?xml version="1.0" encoding="{encoding}"?>' if declared else ""
    body = rss("<title>Мост закрыт</title><link>https://a.example/1</link>", declaration=declaration).encode(encoding)
    assert parse_feed(body, None, header).entries[0].title == "Мост закрыт"


def test_a_bad_entry_costs_only_itself():
    feed = parse_feed(
        rss(
            "<title>Script</title><link>javascript:alert(1)</link>",
            "<title>Odd date</title><link>https://a.example/2</link><pubDate>soon</pubDate>",
            "<title>Bad host</title><link>http://[</link>",
        ).encode()
    )
    assert ([(entry.title, entry.published_at) for entry in feed.entries], feed.unusable) == ([("Odd date", None)], 2)


def test_a_bad_json_entry_costs_only_itself():
    items = [None, {"id": 1, "url": 7}, {"id": 2, "url": "https://a.example/2", "title": "Fine\u0000\ud800"}]
    feed = parse_feed(json.dumps({"version": "https://jsonfeed.org/version/1.1", "items": items}).encode())
    assert [entry.title for entry in feed.entries] == ["Fine"]


@pytest.mark.parametrize("body", [b"", b"<html><body>Sign in</body></html>", b'{"error": "no"}', b"/etc/hostname"])
def test_what_is_not_a_feed_is_refused(body):
    with pytest.raises(NotAFeed):
        parse_feed(body)


def test_forbidden_character_references_cost_no_other_entry():
    feed = parse_feed(
        rss(
            "<title>Smile &#55357;&#56832;&#99999999;</title><link>https://a.example/1&#0;</link>",
            "<title>No link</title><guid>12345</guid>",
        ).encode(),
        "https://a.example/feed",
    )
    assert [(entry.title, entry.link) for entry in feed.entries] == [("Smile 😀", "https://a.example/1")]


def test_a_document_that_is_cut_off_gives_no_half_link():
    with pytest.raises(NotAFeed, match="cut off"):
        parse_feed(b'<rss version="2.0"><channel><item><title>Half</title><link>https://a.example/sto')


def test_a_relative_link_does_not_inherit_the_feeds_token():
    feed = parse_feed(rss("<title>Incident</title><link>#one</link>").encode(), "https://a.example/p?token=s3cret")
    assert feed.entries[0].link == "https://a.example/p#one"


@pytest.mark.parametrize(
    "written",
    [
        "<author>ana@a.example (Ana Ruiz)</author>",
        '<dc:creator xmlns:dc="http://purl.org/dc/elements/1.1/"><![CDATA[Ana Ruiz]]></dc:creator>',
    ],
)
def test_an_entry_has_its_author(written):
    [entry] = parse_feed(rss(f"<title>T</title><link>https://a.example/1</link>{written}").encode()).entries
    assert entry.author == "Ana Ruiz"


@pytest.mark.parametrize("lead", ["", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_feed_reads_the_same_however_it_was_saved(lead, encoding):
    declaration = f'{lead}<?xml version="1.0" encoding="UTF-8"?>\r\n'
    text = rss("<title>Zürich’s Q&A</title><link>https://a.example/1</link>", declaration=declaration)
    assert parse_feed(text.encode(encoding)).entries[0].title == "Zürich’s Q&A"
