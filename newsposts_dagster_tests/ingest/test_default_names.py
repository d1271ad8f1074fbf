"""A source's default name and its listed address show no token."""

import pytest

from newsposts_dagster.ingest.listing import source_rows
from newsposts_dagster.ingest.settings import IngestSettings

TOKEN = "k3J9x2LmQ8pZ7vN4"


@pytest.mark.parametrize(
    ("address", "name"),
    [
        (f"www.a.example/private/{TOKEN}/feed/", "a.example/private/***/feed#"),
        (f"a.example/{TOKEN}.rss?page=2", "a.example/***?page=2#"),
        (f"a.example/feed?u={TOKEN}%3D&lang=en", "a.example/feed?u=***&lang=en#"),
        ("a.example/rss/0b6f3c1e-52d4-4a7e-9c1d-7f2e8a9b0c3d", "a.example/rss/***#"),
        (f"{TOKEN.lower()}.example/2027/world-news-and-politics.xml", None),
        (f"youtube.com/feeds/videos.xml?channel_id=UC{TOKEN}", None),
    ],
)
def test_what_is_written_as_a_token_is_masked(address, name):
    [source] = IngestSettings(sources=[f"https://{address}"]).sources
    assert source.label[:-8] == name if name else source.label == address


def test_a_hosts_many_private_feeds_keep_distinct_names():
    assert len(IngestSettings(sources=[f"https://a.example/{TOKEN}{n}" for n in range(2000)]).named_sources) == 2000


def test_history_under_the_unmasked_name_follows_and_a_rule_that_uses_that_name_holds(room, site):
    url = site.feed_url(TOKEN)
    unmasked = url.removeprefix("http://")
    room.configure(sources=[url], channels={"box": {"kind": "outbox", "sources": [unmasked]}})
    site.publish("Port reopens", feed=TOKEN)
    room.poll()
    assert room.item("Port reopens").source == unmasked and room.item("Port reopens").revision_id

    room.configure(channels={"box": {"kind": "outbox"}})
    assert room.ingest().entries == 0
    [row] = source_rows(room.db, room.config)
    assert TOKEN not in str(row) and sum(row["last_day"].values()) == 2
    assert room.item("Port reopens").source == row["name"]
