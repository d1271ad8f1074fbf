from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from newsposts_dagster.core.database import Run
from newsposts_dagster.ingest.identity import claim
from newsposts_dagster.ingest.poll import poll
from newsposts_dagster.ingest.schedule import any_source_due
from newsposts_dagster_tests.fakes.server import answer, drop_before


def outcomes(room):
    return dict(room.sql("SELECT name, outcome FROM sources"))


def test_an_unchanged_feed_is_asked_with_its_validator(room, site):
    site.publish("Port reopens")
    assert room.ingest().entries == 1
    assert room.ingest().entries == 0
    assert "If-None-Match" in site.requests[-1].headers
    assert outcomes(room) == {"news": "unchanged"}


def test_a_new_guid_or_spelling_is_the_same_item(room, site):
    site.publish("Bridge shut", link="http://example.com/news/bridge/", guid="b1-7")
    room.ingest()
    site.feeds["news"].clear()
    site.publish("Bridge shut", link="https://EXAMPLE.com/news/bridge?utm_source=rss", guid="b2-7")
    room.ingest()
    assert room.item("Bridge shut").link == "http://example.com/news/bridge/"


def test_a_first_poll_lets_only_the_newest_go_on(room, site):
    room.configure(first_poll=2)
    for minutes in (5, 1, 9, 3):
        site.publish(f"Story {minutes}", age=timedelta(minutes=minutes))
    site.inject("GET", ".*", answer(500))
    room.ingest()
    room.ingest()
    site.publish("Later")
    site.feeds["news"][-1].guid = "regenerated"
    room.ingest()
    assert room.statuses == {
        "Story 1": "new",
        "Story 3": "new",
        "Story 5": "baseline",
        "Story 9": "baseline",
        "Later": "new",
    }


def test_one_sources_baseline_does_not_bury_anothers_news(room, site):
    room.configure(first_poll=0, sources=[site.feed_url("a"), site.feed_url("b")])
    story = site.publish("Shared", feed="a")
    room.ingest()
    site.publish("Shared", feed="b", link=story.link)
    room.ingest()
    assert room.statuses == {"Shared": "new"}


def test_age_runs_from_the_earlier_of_publication_and_first_sight(room, site):
    room.ingest()
    for title, age in (("Old", timedelta(days=2)), ("Undated", None), ("Future", timedelta(days=-30))):
        site.publish(title, age=age)
    room.ingest()
    assert room.statuses == {"Old": "stale", "Undated": "new", "Future": "new"}
    assert room.item("Future").fresh_from == room.item("Future").first_seen_at


def test_bad_sources_are_told_apart_and_cost_no_other(room, site):
    faults = {"down": drop_before, "html": answer(200, "<html>Oops</html>"), "busy": answer(429), "shut": answer(403)}
    room.configure(sources=[{"name": name, "url": site.feed_url(name)} for name in (*faults, "quiet", "news")])
    for name, fault in faults.items():
        site.inject("GET", f"/{name}.xml", fault, None)
    site.publish("Port reopens")
    assert set(room.ingest().problems) == set(faults)
    assert room.statuses == {"Port reopens": "new"}
    expected = {"down": "failed", "html": "failed", "busy": "throttled", "shut": "unauthorised", "quiet": "empty"}
    assert outcomes(room) == expected | {"news": "new"}


def test_retry_after_is_honoured_even_by_a_full_poll(room, site):
    site.inject("GET", ".*", answer(429, Retry_After="600"))
    room.ingest()
    room.ingest()
    assert len(site.requests) == 1


def test_a_scheduled_poll_takes_only_sources_that_are_due(room, site):
    room.configure(sources=[{"name": "slow", "url": site.feed_url("slow"), "every": "1h"}, site.feed_url()])
    room.ingest()
    assert not any_source_due(room.db, room.config)
    room.sql("UPDATE sources SET polled_at = now() - interval '11 minutes'")
    poll(room.db, room.config, room.live_run(), everything=False)
    assert [request.path for request in site.requests[2:]] == ["/news.xml"]


def test_an_older_partition_claims_only_its_own_entries(room, site):
    for title, hour in (("First", "2027-01-01-08:00"), ("Second", "2027-01-01-09:00")):
        site.publish(title)
        poll(room.db, room.config, Run("then", hour), everything=True)
    claim.claim_entries(room.db, room.config, Run("backfill", "2027-01-01-08:00", live=False))
    assert room.statuses == {"First": "new"}


def test_parallel_workers_claim_each_story_once(room, site, monkeypatch):
    monkeypatch.setattr(claim, "BATCH", 7)
    room.configure(sources=[site.feed_url(feed) for feed in "abcd"])
    for feed, step in zip("abcd", (1, -1, 1, -1), strict=True):
        for number in range(40)[::step]:
            site.publish(f"Story {number}", feed=feed, link=f"https://a.example/{number}?utm_source={feed}")
    poll(room.db, room.config, room.live_run(), everything=True)

    def work(_):
        with room.store.connect() as db:
            return claim.claim_entries(db, room.config, room.live_run()).total()

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(work, range(4))) == len(room.statuses) == 40


def test_a_second_story_at_a_shared_link_in_a_later_poll_is_not_lost(room, site):
    page = f"{site.url}/advisories"
    for title in ("Router flaw", "Printer flaw"):
        site.publish(title, link=page, guid=page)
        room.ingest()
    assert room.statuses == {"Router flaw": "new", "Printer flaw": "new"}


def test_a_first_poll_counts_stories_that_share_a_link_and_skips_filtered_ones(room, site):
    room.configure(first_poll=1, sources=[{"url": site.feed_url(), "exclude": ["advert"]}])
    for minutes, title in enumerate(("An advert", "Router flaw", "Printer flaw")):
        site.publish(title, link=f"{site.url}/advisories", age=timedelta(minutes=minutes))
    room.ingest()
    assert [title for title, status in room.statuses.items() if status == "new"] == ["Router flaw"]
