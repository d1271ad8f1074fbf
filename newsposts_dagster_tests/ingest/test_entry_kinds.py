"""Episodes, videos, categories and authors, from the feed through to a story."""

import json

import pytest

from newsposts_dagster.content.web.image_choice import images_in
from newsposts_dagster.drafting.story import Story
from newsposts_dagster.ingest.feeds.parser import parse_feed
from newsposts_dagster.ingest.filters import filter_reason
from newsposts_dagster.rules.text_blocks import without_enclosed_images
from newsposts_dagster.store.entry_texts import StoredText
from newsposts_dagster_tests.fakes.server import Response
from newsposts_dagster_tests.ingest.test_odd_feeds import SITE, item, rss

MEDIA = 'xmlns:media="http://search.yahoo.com/mrss/"'
ITUNES = 'xmlns:itunes="http://www.itunes.com/dtds/podcast-1.0.dtd"'


def test_an_episode_with_only_a_file_is_a_story(room, site):
    file = f'<guid isPermaLink="false">ep-12</guid><enclosure url="{site.url}/12.mp3" type="audio/mpeg" length="1"/>'
    summary = f"<itunes:summary {ITUNES}>We visit the harbour pilots.</itunes:summary>"
    site.pages |= {"/news.xml": rss(item("A night with the pilots", file + summary)), "/12.mp3": Response(b"ID3")}
    room.poll()
    [(text,)] = room.sql("SELECT text FROM drafts")
    assert text.split() == f"A night with the pilots We visit the harbour pilots. {site.url}/12.mp3".split()


@pytest.mark.parametrize(
    "inside",
    [
        f'<media:content {MEDIA} url="{SITE}/a.jpg" medium="image"/><media:content {MEDIA} url="{SITE}/v"/>',
        f'<media:content {MEDIA} url="{SITE}/a.mp4"><media:player url="{SITE}/v"/></media:content>',
        f'<link>{SITE}/v</link><enclosure url="{SITE}/a.mp4" type="video/mp4"/>',
    ],
)
def test_a_video_is_known_by_its_page_or_player_before_its_file(inside):
    assert [entry.link for entry in parse_feed(rss(item(inside=inside)).encode()).entries] == [f"{SITE}/v"]


@pytest.mark.parametrize(("file", "text"), [("wreck.mp4", "Divers film the wreck."), ("wreck.jpg", "")])
def test_a_videos_description_is_its_text_but_an_images_is_not(file, text):
    described = f'<media:content url="{SITE}/{file}"/><media:description>Divers film the wreck.</media:description>'
    group = f"<media:group>{described}</media:group>"
    entry = f'<entry><id>1</id><title>The wreck</title><link href="{SITE}/v"/>{group}</entry>'
    feed = f'<feed xmlns="http://www.w3.org/2005/Atom" {MEDIA}><title>Films</title>{entry}</feed>'
    assert without_enclosed_images(parse_feed(feed.encode()).entries[0].text.content) == text


def test_skipped_entries_stay_in_the_sources_health(room, site):
    site.pages["/news.xml"] = rss(item(), item("No link", ""))
    for _ in range(2):
        room.ingest()
    assert room.json("sources")[0]["error"] == "skipped 1 entry with no usable link"


def test_a_feed_that_wants_its_cookie_back_is_read_and_the_cookie_is_not_kept(room, site):
    def gate(work):
        if site.requests[-1].headers.get("Cookie") == "pass=1":
            return work()
        return Response(b"", 302, {"Location": "/news.xml", "Set-Cookie": "pass=1; Path=/"})

    site.inject("GET", "/news.xml", gate, times=10)
    site.publish("Port reopens")
    room.ingest()
    room.ingest()
    assert room.statuses == {"Port reopens": "new"}
    assert [request.headers.get("Cookie") for request in site.requests] == [None, "pass=1"] * 2


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        ({"exclude": ["sponsored"]}, {"Port reopens"}),
        ({"exclude": ["category:sponsored"]}, {"Port reopens", "Sponsored walk raises thousands"}),
        ({"exclude": ["author:brand studio"]}, {"Port reopens", "Sponsored walk raises thousands"}),
        ({"include": ["category:Local News"]}, {"Port reopens"}),
        ({"include": ["Ada Byrne"]}, {"Port reopens"}),
    ],
)
def test_filters_read_categories_and_authors(room, site, rules, kept):
    ada = "<author>ada@news.example (Ada Byrne)</author>"
    studio = '<dc:creator xmlns:dc="http://purl.org/dc/elements/1.1/">Brand Studio</dc:creator>'
    site.pages["/news.xml"] = rss(
        item("Port reopens", f"<link>{SITE}/a</link><category><![CDATA[Local News]]></category>{ada}"),
        item("Ten best boats", f"<link>{SITE}/b</link><category>Sponsored</category>{studio}"),
        item("Sponsored walk raises thousands", f"<link>{SITE}/c</link>"),
    )
    room.configure(sources=[{"name": "news", "url": site.feed_url(), **rules}])
    room.ingest()
    assert {title for title, status in room.statuses.items() if status == "new"} == kept


def test_categories_are_read_from_atom_and_json_feeds():
    entry = f'<entry><id>1</id><title>A</title><link href="{SITE}/a"/><category term="c7" label="Crime"/></entry>'
    atom = f'<feed xmlns="http://www.w3.org/2005/Atom"><title>News</title>{entry}</feed>'
    items = [{"id": "1", "title": "A", "url": f"{SITE}/a", "tags": ["Crime"], "authors": [{"name": "Ada"}]}]
    listed = json.dumps({"version": "https://jsonfeed.org/version/1.1", "title": "News", "items": items})
    assert [parse_feed(feed.encode()).entries[0].categories for feed in (atom, listed)] == [("Crime",)] * 2
    assert parse_feed(listed.encode()).entries[0].author == "Ada"


def json_feed(**keys):
    items = [{"id": "1", "title": "Bridge shut", "url": f"{SITE}/a", **keys}]
    return json.dumps({"version": "https://jsonfeed.org/version/1.1", "title": "News", "items": items})


CREATOR = '<dc:creator xmlns:dc="http://purl.org/dc/elements/1.1/">{}</dc:creator>'
EPISODE = item("Episode", f"<link>{SITE}/b</link><itunes:author {ITUNES}>Ben</itunes:author>")


@pytest.mark.parametrize(
    "feed",
    [
        rss(item(inside=f"<link>{SITE}/a</link>{CREATOR.format('Ada')}{CREATOR.format('Brand Studio')}"), EPISODE),
        rss(item(inside=f"<link>{SITE}/a</link><author>a@news.example (Ada)</author>{CREATOR.format('Brand Studio')}")),
        f'<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>1</id><title>A</title><link href="{SITE}/a"/>'
        "<author><name>Ada</name></author><author><name>Brand Studio</name></author></entry></feed>",
        json_feed(authors=[{"name": "Ada"}, {"name": "Brand Studio"}]),
    ],
)
def test_a_filter_sees_every_author(feed):
    entry = parse_feed(feed.encode()).entries[0]
    assert entry.author == "Ada, Brand Studio"
    assert filter_reason([], ["author:brand studio"], entry.title, entry.summary, entry.author)


@pytest.mark.parametrize(
    "inside",
    [
        f'<media:content {MEDIA} url="{SITE}/a.jpg?w=9&amp;h=6" medium="image"/>',
        f'<media:thumbnail {MEDIA} url="{SITE}/a.jpg?w=9&amp;h=6"/>',
        f'<media:content {MEDIA} url="{SITE}/v.mp4"><media:thumbnail url="{SITE}/a.jpg?w=9&amp;h=6"/></media:content>',
        f'<enclosure url="{SITE}/a.jpg?w=9&amp;h=6" type="image/jpeg"/>',
        None,
    ],
)
def test_an_image_beside_an_entry_is_offered_for_its_link_preview_and_changes_no_word(inside):
    cut = "The council said that it wou"
    in_xml = rss(item(inside=f"<link>{SITE}/a</link><description>{cut}</description>{inside}"))
    [entry] = parse_feed((in_xml if inside else json_feed(summary=cut, image="/a.jpg?w=9&h=6")).encode()).entries
    assert [image.url for image in images_in(entry.text.content, entry.link)] == [f"{SITE}/a.jpg?w=9&h=6"]
    story = Story("hash", entry.title, entry.summary, entry.link, {}, entry=StoredText(entry.text, None, []))
    assert (story.summary, story.words.lead) == (cut, "")
