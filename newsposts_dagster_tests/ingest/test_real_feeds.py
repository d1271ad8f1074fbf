import json

import pytest

from newsposts_dagster.ingest.feeds.parser import parse_feed
from newsposts_dagster_tests.newsroom import shared_data

FEEDS = shared_data("feeds")
EXPECTED = json.loads((FEEDS / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_real_feed_gives_the_expected_entries(name):
    expected = EXPECTED[name]
    entries = parse_feed((FEEDS / name).read_bytes(), expected.get("base_url")).entries
    assert len(entries) == expected["entries_with_link"]
    assert (entries[0].title, entries[0].link) == (expected["first_title"], expected["first_link"])
    assert not any("\ufffd" in entry.title for entry in entries)
