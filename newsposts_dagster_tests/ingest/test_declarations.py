"""Encodings and dates, as publishers write them."""

import json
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
    ("GBK", "gb18030", "𠮷野家开业"),
    ("EUC-JP", "euc_jis_2004", "①番の高橋、Ⅲ期目"),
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
    """The same in every format."""
    dublin_core = 'dc:date xmlns:dc="http://purl.org/dc/elements/1.1/"'
    tags = f"<pubDate>{written}</pubDate>", f"<{dublin_core}>{written}</dc:date>"
    feeds = [rss(item(inside=f"<link>{SITE}/a</link>{tag}")) for tag in tags]
    if "CDATA" not in written:
        items = [{"id": "1", "url": f"{SITE}/a", "title": "Bridge shut", "date_published": written}]
        feeds.append(json.dumps({"version": "https://jsonfeed.org/version/1.1", "items": items}))
    [at] = {parse_feed(feed.encode()).entries[0].published_at for feed in feeds}
    return at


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
        ("5 mars 2024", "2024-03-05 00:00"),
        ("20240305093000", "2024-03-05 09:30"),
        ("2 de enero de 2024, 9:30 p. m.", "2024-01-02 21:30"),
        ("令和6年3月5日", "2024-03-05 00:00"),
        ("民國113年3月5日", "2024-03-05 00:00"),
        ("5 มี.ค. 2567", "2024-03-05 00:00"),
        ("Tue, 05 Mar 2567 09:30:00 +0700", "2024-03-05 02:30"),
        ("Thu, 29 Feb 2024 09:30:00 +0100", "2024-02-29 08:30"),
        ("2024-02-29T09:30:00+01:00", "2024-02-29 08:30"),
        ("1734264000", "2024-12-15 12:00"),
    ],
)
def test_a_date_is_read_as_it_was_meant(written, meant):
    assert f"{published(written).astimezone(UTC):%Y-%m-%d %H:%M}" == meant


@pytest.mark.parametrize(
    ("written", "latest"),
    [
        ("Tue, 31 Apr 2024 09:00:00 +0000", "2024-05-01"),
        ("2024-02-30T09:00:00Z", "2024-03-02"),
        ("2024-03-05T09:30:00+01:00[Europe/Berlin]", "2024-03-05"),
    ],
)
def test_a_date_that_is_partly_wrong_is_the_latest_that_it_can_be(written, latest):
    assert f"{published(written):%Y-%m-%d}" == latest


def test_characters_that_windows_added_to_an_encoding_are_read():
    assert decode_page(b"\xfc\xe2\xb6\xb6", "text/html; charset=euc-jp") == "髙橋"
    assert decode_page(b"\x1b$B-!66\x1b(B", "text/html; charset=iso-2022-jp") == "①橋"
    assert decode_page(b"5 \x80", "text/html; charset=gbk") == "5 €"


def test_a_date_that_reads_two_ways_is_today_if_it_can_be():
    today = datetime.now(UTC)
    for written in (f"{today:%d/%m/%Y %H:%M}", f"{today:%m/%d/%Y %H:%M}"):
        assert abs(published(written) - today) < timedelta(minutes=2)


def test_an_old_story_with_an_unreadable_date_does_not_pass_as_undated(room, site):
    site.pages["/news.xml"] = rss(item(inside=f"<link>{site.url}/a</link><pubDate>Michaelmas term 2019</pubDate>"))
    room.poll()
    assert room.sql("SELECT * FROM drafts") == []
    assert room.item("Bridge shut").published_at.year == 2019
