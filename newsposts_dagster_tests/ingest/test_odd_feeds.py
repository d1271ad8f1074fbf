"""Feeds of odd but real shapes, and what becomes of their stories."""

import json
from datetime import timedelta

import pytest

from newsposts_dagster.ingest.feeds.documents import NotAFeed
from newsposts_dagster.ingest.feeds.parser import parse_feed
from newsposts_dagster.ingest.identity import item_updates, matching
from newsposts_dagster_tests.fakes.site import FakeSite
from newsposts_dagster_tests.ingest.test_identity import take

SITE = "https://news.example"


def item(title="Bridge shut", inside=f"<link>{SITE}/a</link>"):
    return f"<item><title>{title}</title>{inside}</item>"


def rss(*items, encoding="utf-8"):
    channel = f"<channel><title>News</title>{''.join(items)}</channel>"
    return f'<?xml version="1.0" encoding="{encoding}"?><rss version="2.0">{channel}</rss>'


def atom(base):
    entry = '<entry><id>1</id><title>Bridge shut</title><link href="a"/></entry>'
    return f'<feed xmlns="http://www.w3.org/2005/Atom" xml:base="{base}"><title>News</title>{entry}</feed>'


def json_feed(*items):
    return json.dumps({"version": "https://jsonfeed.org/version/1.1", "items": items})


QUOTED = "Café chief’s “plan” –… €5"


@pytest.mark.parametrize(
    ("body", "charset"),
    [
        (rss(item(QUOTED), encoding="ISO-8859-1").encode("cp1252"), None),
        (rss(item(QUOTED), encoding="ISO-8859-1").encode("cp1252"), "UTF-8"),
        (rss(item(QUOTED), encoding="windows-1252").encode("cp1252"), "UTF-8"),
        (rss(item(QUOTED), encoding="ISO-8859-1").encode(), "UTF-8"),
        (rss(item(QUOTED)).encode("cp1252"), None),
        (rss(item("Café chief&#146;s &#147;plan&#148; &#150;&#133; &#128;5")).encode(), None),
        (rss(item(QUOTED), item("STRAY")).encode().replace(b"STRAY", b"b\xe9d"), None),
    ],
    ids=range(7),
)
def test_a_mislabelled_encoding_or_a_stray_byte_spoils_no_title(body, charset):
    assert parse_feed(body, None, charset and f"text/xml; charset={charset}").entries[0].title == QUOTED


@pytest.mark.parametrize(
    ("document", "links"),
    [
        (atom("https://other.example/blog/"), ["https://other.example/blog/a"]),
        (atom("/blog/"), [f"{SITE}/blog/a"]),
        (rss(item(inside="<guid>2027/01/bridge</guid>")), []),
        (rss(item(inside="<guid>7</guid><link>a</link>"), item(inside="")), [f"{SITE}/feeds/a"]),
        (
            json_feed({"id": "1", "external_url": f"{SITE}/a"}, {"id": f"{SITE}/b"}, {"id": "3"}),
            [f"{SITE}/a", f"{SITE}/b"],
        ),
        (json_feed(), []),
    ],
    ids=range(6),
)
def test_a_link_is_neither_lost_nor_made_up(document, links):
    assert [entry.link for entry in parse_feed(document.encode(), f"{SITE}/feeds/all").entries] == links


def test_an_error_object_with_an_empty_list_is_not_an_empty_feed():
    with pytest.raises(NotAFeed):
        parse_feed(b'{"error": "quota used up", "items": []}')


def test_the_year_one_is_no_date(room, site):
    site.pages["/news.xml"] = rss(item(inside=f"<link>{site.url}/a</link><pubDate>0001-01-01T00:00:00Z</pubDate>"))
    assert take(room) == {"new": 1}


def test_an_outsiders_old_date_does_not_bury_the_publishers_undated_story(room, site):
    with FakeSite() as outsider:
        room.configure(sources=[outsider.feed_url(), site.feed_url()])
        outsider.publish("Old news", link=f"{site.url}/x", age=timedelta(days=9))
        take(room)
        site.publish("Bridge shut", link=f"{site.url}/x", age=None)
        take(room)
    assert room.statuses == {"Bridge shut": "new"}


def test_a_story_listed_many_times_is_compared_with_few_of_its_sightings(room, site, monkeypatch):
    held = []

    def counted(entry, story, *rest):
        held.append(len(story.seen))
        item_updates.later_sighting(entry, story, *rest)

    monkeypatch.setattr(matching, "later_sighting", counted)
    site.pages["/news.xml"] = rss(*(item(inside=f"<link>{site.url}/a</link><guid>{n}</guid>") for n in range(60)))
    assert (take(room), max(held)) == ({"new": 1}, item_updates.MOST_SIGHTINGS)


def test_a_wrapper_of_any_form_is_never_offered(room, site):
    room.configure(sources=[{"kind": "googlenews", "query": "bridge", "api_url": site.url}])
    paths = ("rss/articles/opaque", "rss/articles/CBMiDUFVX3lxTGV4YW1wbGU=?oc=5", "articles/CBMiDUFVX3lx?oc=5")
    site.pages["/rss/search"] = rss(*(item(path, f"<link>{site.url}/{path}</link>") for path in paths))
    assert take(room) == {"filtered": 3}
    assert all(row.unresolved for row in room.sql("SELECT unresolved FROM items"))
