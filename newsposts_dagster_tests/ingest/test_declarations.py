"""Encodings and dates, as publishers write them."""

from datetime import UTC, datetime, timedelta

import pytest

from newsposts_dagster.clients.http.charset import decode_page
from newsposts_dagster.ingest.feeds.parser import parse_feed
from newsposts_dagster_tests.fakes.server import Response
from newsposts_dagster_tests.ingest.test_odd_feeds import SITE, item, rss

TITLES = [
    ("Shift_JIS", "cp932", "髙橋さんが①位に"),
    ("x-sjis", "cp932", "髙橋さんが①位に"),
    ("gb2312", "gb18030", "朱镕基访问喆园"),
    ("EUC-KR", "cp949", "똠방각하 재방송"),
    ("ks_c_5601-1987", "cp949", "똠방각하 재방송"),
    ("ISO-8859-1", "cp1252", "“Café” – 5 €"),
    ("iso-8859-9", "cp1254", "“İstanbul’da yağış”"),
    ("windows-874", "cp874", "สะพานปิด"),
    ("tis-620", "cp874", "สะพานปิด…"),
    ("ISO-2022-JP", "iso2022_jp", "橋が閉鎖"),
    ("koi8-r", "koi8_r", "Мост закрыт"),
    ("UTF-16", "utf-16", "Мост закрыт"),
    ("UTF-16", "utf-8", "Мост закрыт"),
    ("ISO-8859-1", "utf-8", "Brücke gesperrt"),
]


@pytest.mark.parametrize(("label", "codec", "title"), TITLES)
def test_an_encoding_counts_wherever_it_is_declared(label, codec, title):
    if (label, codec) != ("ISO-8859-1", "utf-8"):
        declared = rss(item(title), encoding=label).encode(codec)
        assert parse_feed(declared).entries[0].title == title
        for head in (
            f'<meta charset="{label}">',
            f'<meta http-equiv=Content-Type content="text/html; charset={label}">',
        ):
            assert title in decode_page(f"<html><head>{head}<title>{title}</title>".encode(codec), "text/html")
    bare = rss(item(title)).partition("?>")[2].encode(codec)
    assert parse_feed(bare, content_type=f"text/xml; charset={label}").entries[0].title == title


def test_a_headline_in_a_legacy_encoding_is_drafted_as_written(room, site):
    feed = rss(item("髙橋さんが①位に", f"<link>{site.url}/a</link>"), encoding="Shift_JIS").encode("cp932")
    site.pages["/news.xml"] = Response(feed, headers={"Content-Type": "text/xml"})
    room.poll()
    assert room.sql("SELECT text FROM drafts")[0].text.startswith("髙橋さんが①位に")


def published(written):
    feed = rss(item(inside=f"<link>{SITE}/a</link><pubDate>{written}</pubDate>"))
    return parse_feed(feed.encode()).entries[0].published_at


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("15 Dec 2024 03:15 PM EST", "2024-12-15 20:15"),
        ("Sun, 15 Dec 2024 12:00:00 +05:30", "2024-12-15 06:30"),
        ("Sun, 15 Dec 2024 12:00:00 CET", "2024-12-15 11:00"),
        ("Sun, 15 Dec 2024 12:00:00 GMT+0900", "2024-12-15 03:00"),
        ("Sun, 15 Dec 24 12:00:00 +0100", "2024-12-15 11:00"),
        ("01.02.2024 12:00", "2024-02-01 12:00"),
        ("2024/02/01 12:00", "2024-02-01 12:00"),
        ("25/02/2024 12:00", "2024-02-25 12:00"),
        ("Sunday, December 15, 2024 - 15:15", "2024-12-15 15:15"),
        ("Mi, 15 Mai 2024 12:00:00 +0200", "2024-05-15 10:00"),
        ("mar, 10 dic 2024 12:00:00 +0100", "2024-12-10 11:00"),
        ("15 декабря 2024 12:00 +0300", "2024-12-15 09:00"),
        ("2024年12月15日 12:00", "2024-12-15 12:00"),
        ("<![CDATA[ Sun, 15 Dec 2024 12:00:00 +0100 ]]>", "2024-12-15 11:00"),
        ("1734264000", "2024-12-15 12:00"),
    ],
)
def test_a_date_is_read_as_it_was_meant(written, meant):
    assert f"{published(written).astimezone(UTC):%Y-%m-%d %H:%M}" == meant


def test_a_date_that_reads_two_ways_is_today_if_it_can_be():
    today = datetime.now(UTC)
    for written in (f"{today:%d/%m/%Y %H:%M}", f"{today:%m/%d/%Y %H:%M}"):
        assert abs(published(written) - today) < timedelta(minutes=2)


def test_an_old_story_with_an_unreadable_date_does_not_pass_as_undated(room, site):
    site.pages["/news.xml"] = rss(item(inside=f"<link>{site.url}/a</link><pubDate>Michaelmas term 2019</pubDate>"))
    room.poll()
    assert room.sql("SELECT * FROM drafts") == []
    assert room.item("Bridge shut").published_at.year == 2019
