"""What only a large poll does must give what a small one would."""

import asyncio
import random
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import psutil
import pytest

from newsposts_dagster.clients.http.fetch import Page
from newsposts_dagster.ingest import reader
from newsposts_dagster.ingest.feeds import parse_queue
from newsposts_dagster.ingest.feeds.documents import NotAFeed
from newsposts_dagster.ingest.feeds.parser import parse_feed
from newsposts_dagster.ingest.identity import baseline
from newsposts_dagster.ingest.identity.claim import claim_entries
from newsposts_dagster.ingest.poll import poll
from newsposts_dagster.reports.checks import check_claims

ROWS = (
    "SELECT to_jsonb(i) - '{first_seen_at,run_id}'::text[] AS row FROM items i ORDER BY item_hash",
    "SELECT to_jsonb(e) - '{id,seen_at}'::text[] AS row FROM entries e ORDER BY id",
    "SELECT to_jsonb(k) AS row FROM item_keys k ORDER BY key",
)


@pytest.mark.parametrize("seed", range(4))
def test_a_baseline_claimed_by_the_poll_is_what_the_claim_stage_makes_of_it(room, site, monkeypatch, seed):
    draw, feeds = random.Random(seed), [f"feed{number}" for number in range(8)]
    for feed in feeds:
        for _ in range(12):
            story = site.publish(
                f"{draw.choice(['Bridge', 'Choir', 'Ferry'])} {draw.choice(['shut', 'wins', 'late'])}",
                feed=feed,
                link=f"{site.url}/{draw.randrange(120)}{draw.choice(['', '', '#part', '?utm_source=x'])}",
                age=timedelta(hours=draw.choice([1, 2, 3, 500])),
            )
            story.guid = draw.choice(["", str(draw.randrange(25)), story.link])
    sources = [{"url": site.feed_url(feed), "exclude": ["ferry"] * (feed < "feed2")} for feed in feeds]
    monkeypatch.setattr(reader, "UNCONDITIONAL", 1)  # so that the feeds answer in order
    monkeypatch.setattr(reader, "BATCH", 20)

    def outcome(least):
        monkeypatch.setattr(baseline, "LEAST", least)
        run, early = room.live_run(), 0
        with room.db.transaction(force_rollback=True):
            for listed in (sources[:3], sources):  # the first poll's entries are still unclaimed at the second
                room.configure(sources=listed)
                early += poll(room.db, room.config, run, everything=True).claimed
            late = claim_entries(room.db, room.config, run).total()
            assert check_claims(room.db, run) == {"uniqueness": []}
            return early, late, [room.db.all(dict, query) for query in ROWS]

    (early, late, rows), (none, every, expected) = outcome(1), outcome(10_000)
    assert early > 10 and none == 0 and early + late == every
    assert rows == expected


def page(number):
    body = f"""<rss version="2.0"><channel><title>News</title><item><title>Málaga {number} &amp; more</title>
        <link>/story/{number}?utm_source=rss</link><category>Ports</category><author>Mia Okafor</author>
        <pubDate>Mon, 04 Jan 2021 10:00:00 +0100</pubDate><description>&lt;p&gt;Fares rise.&lt;/p&gt;</description>
        </item><item><title>No link</title></item></channel></rss>"""
    return Page("http://127.0.0.1/feed", 200, {}, body.encode())


def parsers():
    return [child for child in psutil.Process().children() if any("parser_process" in w for w in child.cmdline())]


@pytest.mark.parametrize("fate", ["works", "is killed", "cannot start"])
def test_every_document_is_parsed_alike_whatever_becomes_of_the_second_process(monkeypatch, fate):
    pages, on_thread = list(map(page, range(40))), []
    monkeypatch.setattr(parse_queue, "MANY", 5)
    monkeypatch.setattr(parse_queue.os, "cpu_count", lambda: 2)
    monkeypatch.setattr(parse_queue, "parse_feed", lambda *given: on_thread.append(given) or parse_feed(*given))
    if fate == "cannot start":
        monkeypatch.setattr(sys, "executable", "/no/such/python")

    async def parse_all():
        async with parse_queue.parsing_many():
            feeds = asyncio.gather(*map(parse_queue.parse_page, pages))
            while fate == "is killed" and not [child.kill() for child in parsers()]:
                await asyncio.sleep(0.001)
            await feeds
            with pytest.raises(NotAFeed, match="the document is empty"):
                await parse_queue.parse_page(replace(page(0), body=b" "))
            return feeds.result()

    assert asyncio.run(parse_all()) == [parse_feed(each.body, each.url) for each in pages]
    assert len(on_thread) == 1 + (5 if fate == "works" else 40)
    assert not parsers()


def test_the_parsers_process_starts_without_the_database_driver():
    code = "import sys, newsposts_dagster.ingest.feeds.parser_process; print({'psycopg', 'pydantic'} & {*sys.modules})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
