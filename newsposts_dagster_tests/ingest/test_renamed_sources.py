import pytest

from newsposts_dagster.core.errors import Refused
from newsposts_dagster.ingest.rename import rename_source


def listed(room, site, **feeds):
    room.configure(first_poll=1, sources=[{"name": name, "url": site.feed_url(feed)} for name, feed in feeds.items()])


def stories(room):
    return sorted(room.sql("SELECT title, source, status FROM items"))


def publish(site, *titles, feed="news"):
    for title in titles:
        site.publish(title, feed=feed)


@pytest.fixture
def polled(room, site):
    listed(room, site, news="news")
    publish(site, "Before")
    room.ingest()


def test_a_renamed_source_loses_no_story_and_keeps_its_history(room, site, polled):
    listed(room, site, wire="news")
    publish(site, "One", "Two", "Three")
    site.feeds["news"][-1].link += "-moved"  # only its GUID ties it to the first poll
    room.ingest()
    assert stories(room) == [(title, "wire", "new") for title in ("Before", "One", "Three", "Two")]
    assert room.sql("SELECT source, polls, items FROM health_sources") == [("wire", 2, 4)]


def test_two_sources_can_swap_names(room, site):
    publish(site, "Port")
    publish(site, "Rail", feed="other")
    listed(room, site, a="news", b="other")
    room.ingest()
    listed(room, site, b="news", a="other")
    publish(site, "Quay", "Dock")
    room.ingest()
    assert stories(room) == [("Dock", "b", "new"), ("Port", "b", "new"), ("Quay", "b", "new"), ("Rail", "a", "new")]
    assert len(room.sql("SELECT id FROM entries")) == 4


def test_a_new_source_that_takes_an_old_name_is_new(room, site, polled):
    site.feeds["other"] = list(site.feeds["news"])
    publish(site, "Older", "Newest", feed="other")
    listed(room, site, wire="news", news="other")
    for _ in range(2):
        room.ingest()
    assert stories(room) == [("Before", "wire", "new"), ("Newest", "news", "new"), ("Older", "news", "baseline")]
    assert sorted(room.sql("SELECT source FROM entries WHERE title = 'Before'")) == [("news",), ("wire",)]


def test_a_feed_that_moves_to_another_address_gets_no_second_baseline(room, site, polled):
    site.feeds["moved"] = list(site.feeds["news"])
    publish(site, "One", "Two", feed="moved")
    listed(room, site, news="moved")
    room.ingest()
    assert set(room.statuses.values()) == {"new"}


@pytest.mark.parametrize("config_first", [True, False])
def test_the_command_follows_a_source_whose_name_and_address_both_change(room, site, polled, config_first):
    site.feeds["moved"] = list(site.feeds["news"])
    publish(site, "One", "Two", feed="moved")
    if config_first:
        listed(room, site, wire="moved")
    assert ("Now change" in rename_source(room.db, room.config, "news", "wire")) != config_first
    listed(room, site, wire="moved")
    room.ingest()
    assert stories(room) == [(title, "wire", "new") for title in ("Before", "One", "Two")]
    assert "already" in rename_source(room.db, room.config, "news", "wire")


def test_a_rename_that_would_merge_or_lose_history_is_refused(room, site, polled):
    listed(room, site, news="news", rival="other")
    with pytest.raises(Refused, match="both in newsposts"):
        rename_source(room.db, room.config, "news", "rival")
    with pytest.raises(Refused, match='did you mean "news"'):
        rename_source(room.db, room.config, "new", "rival")
    listed(room, site, wire="moved")
    with pytest.raises(Refused, match='did you mean "wire"'):
        rename_source(room.db, room.config, "news", "wires")
