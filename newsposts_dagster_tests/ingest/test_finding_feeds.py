import json
import socket

import pytest

from newsposts_dagster.config import load_config
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.ingest.feeds.opml import Subscription, read_opml
from newsposts_dagster_tests.newsroom import newsposts

HOME = """<!DOCTYPE html><html><head>
<link rel="alternate" type="application/rss+xml" title="Comments Feed" href="/talk.xml">
<link rel="alternate" type="application/json" href="/wp-json/">
<link rel="alternate" type="application/atom+xml" href="/broken">
<LINK REL="Alternate" TYPE="application/rss+xml" HREF="news.xml"></head><body>Welcome</body></html>"""

OPML = """<?xml version="1.0" encoding="{}"?>
<opml version="2.0"><body><outline text="Folder">
  <outline text="Caf&eacute; Zürich" xmlUrl="https://a.example/feed?a=1&b=2"/></outline>
  <outline title="Wire" xmlurl=" feed://b.example/atom "/>
</body></opml>"""


@pytest.mark.parametrize(("home", "feed"), [(HOME, "news"), ("<html>Welcome</html>", "feed")])
def test_a_source_that_is_a_home_page_is_read_from_its_feed(room, site, home, feed):
    room.configure(sources=[site.url])
    site.pages["/"] = home
    site.publish("Port reopens", feed=feed)
    room.ingest()
    assert room.statuses == {"Port reopens": "new"}
    site.requests.clear()
    room.ingest()
    assert [request.path for request in site.requests] == [f"/{feed}.xml"]


def test_a_feed_that_turns_into_a_page_fails_rather_than_becoming_another_feed(room, site):
    room.configure(sources=[{"name": "sport", "url": site.feed_url("sport")}])
    room.ingest()
    site.pages["/sport.xml"] = HOME
    assert "HTML page" in room.ingest().problems["sport"]


def test_a_page_cannot_name_a_feed_at_another_private_address(room, site):
    site.pages["/news.xml"] = (
        f'<html><link rel=alternate type=application/rss+xml href="//localhost:{site.port}/a.xml">'
    )
    assert "private address" in room.ingest().problems["news"]
    assert not site.calls("GET", "/a.xml")


def test_try_feed_reads_a_home_pages_feed_and_leaves_wrappers_as_given(site):
    site.pages["/"] = HOME
    story = site.publish("Port reopens", link=f"{site.url}/~r/News/~3/abc/")
    assert [entry["link"] for entry in json.loads(newsposts("try", "feed", site.url, "--json").stdout)] == [story.link]


def test_init_takes_home_pages_unreachable_addresses_and_opml(site, tmp_path):
    site.pages["/"] = HOME
    (opml := tmp_path / "mine.opml").write_text(
        f"""<opml><body><outline text="Again" xmlUrl="{site.feed_url()}"/>
        <outline text='"${{HOME}}": #1' xmlUrl="https://a.example/?k=${{HOME}}"/>
        <outline text="Wire" xmlUrl="https://b.example/1"/><outline text="Wire" xmlUrl="https://b.example/2"/>
        <outline text="Local" xmlUrl="file:///feed.xml"/></body></opml>"""
    )
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        down = f"http://127.0.0.1:{deaf.getsockname()[1]}/feed"
        done = newsposts("--home", tmp_path, "init", "--feed", site.url, "--feed", down, "--opml", opml)
    assert [(source.name, source.url) for source in load_config(tmp_path).sources] == [
        (None, site.feed_url()),
        (None, down),
        ('"$ {HOME}": #1', "https://a.example/?k=%24%7BHOME}"),
        ("Wire", "https://b.example/1"),
        (None, "https://b.example/2"),
    ]
    assert f"Could not read {down}" in done.stderr and 'Left out "Local"' in done.stderr


@pytest.mark.parametrize(
    "saved",
    [
        OPML.format("UTF-8").encode(),
        OPML.format("UTF-8").encode("utf-8-sig"),
        ("\n" + OPML.format("UTF-8")).replace("\n", "\r\n").encode("utf-8-sig"),
        OPML.format("UTF-8").encode("utf-16"),
        OPML.format("UTF-8").encode("cp1252"),
        ("\n" + OPML.format("ISO-8859-1")).encode("latin-1"),
    ],
)
def test_opml_reads_the_same_however_it_was_saved(tmp_path, saved):
    (path := tmp_path / "mine.opml").write_bytes(saved)
    feeds = [
        Subscription("https://a.example/feed?a=1&b=2", "Café Zürich"),
        Subscription("https://b.example/atom", "Wire"),
    ]
    assert read_opml(path) == (feeds, [])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "not OPML"),
        ("<rss/>", "not OPML"),
        ("<opml><body/></opml>", "no feeds"),
        ("<opml><body><outline text=", "cut off"),
    ],
)
def test_a_file_that_is_no_list_of_feeds_is_refused_with_the_cause(tmp_path, text, reason):
    (path := tmp_path / "mine.opml").write_text(text, encoding="utf-8")
    with pytest.raises(Refused, match=reason):
        read_opml(path)


@pytest.mark.parametrize(
    "broken",
    [
        '<outline text="The "Daily" Wire" xmlUrl="https://c.example/"/>',
        '<outline text="Wire" description="<p>All the "news"</p>" xmlUrl="https://c.example/"/>',
        '<outline text="5" disks" xmlUrl="https://c.example/"/>',
        '<outline text="Open xmlUrl="https://c.example/"/>',
        '<outline text="Unclosed" xmlUrl="https://c.example/">',
    ],
)
def test_one_bad_line_of_opml_loses_no_other_feed_and_is_itself_read_or_named(tmp_path, broken):
    (path := tmp_path / "mine.opml").write_text(OPML.format("UTF-8").replace("</outline>", f"</outline>\n{broken}"))
    feeds, lost = read_opml(path)
    urls = {feed.url for feed in feeds}
    assert urls >= {"https://a.example/feed?a=1&b=2", "https://b.example/atom"}
    assert ("https://c.example/" in urls) != any("https://c.example/: line 4" in line for line in lost)


@pytest.mark.parametrize("rest", ["", "/>", ' type="rss"/>'])
def test_an_address_with_no_closing_quote_is_named_and_not_listed(tmp_path, rest):
    (path := tmp_path / "mine.opml").write_text(
        '<opml><body><outline text="A" xmlUrl="https://a.example/feed"/>\n'
        f'<outline text="B" xmlUrl="https://b.example/feed{rest}\n'
        '<outline text="C" xmlUrl="https://c.example/feed"/></body></opml>'
    )
    feeds, left_out = read_opml(path)
    assert {feed.url for feed in feeds} <= {"https://a.example/feed", "https://c.example/feed"}
    assert "https://b.example/feed" in left_out[0] and "line 2 is broken" in left_out[0]
