from dataclasses import replace

import pytest

from newsposts_dagster.ingest.schedule import any_source_due
from newsposts_dagster.ingest.sources.feed import FeedSource
from newsposts_dagster_tests.fakes.server import Response, answer, drop_before


def polls(room, times):
    for _ in range(times):
        room.ingest()


def redirect(site, path, status, location):
    site.pages[path] = Response(b"", status, {"Location": location})


def paths_of_next_poll(room, site):
    site.requests.clear()
    room.ingest()
    return [request.path for request in site.requests]


def go_back(room, interval):
    room.sql("UPDATE sources SET polled_at = polled_at - %s::interval", interval)
    room.sql("UPDATE poll_outcomes SET polled_at = polled_at - %s::interval", interval)


def alter_entries(monkeypatch, change):
    read = FeedSource.read

    async def altered(source, fetcher, cursor):
        reading = await read(source, fetcher, {})
        return replace(reading, entries=[change(entry) for entry in reading.entries])

    monkeypatch.setattr(FeedSource, "read", altered)


def test_sources_shows_each_outcome_without_secrets(room, site):
    secret = site.feed_url("paid").replace("//", "//me:hunter22@") + "?token=s3cret-value"
    room.configure(sources=[{"name": "news", "url": site.feed_url()}, secret])
    site.publish("Port reopens")
    site.inject("GET", "/paid.xml", answer(500), None)
    polls(room, 2)
    room.configure(sources=[*room.written["sources"], {"name": "later", "url": site.feed_url("later")}])
    news, paid, later = shown = room.json("sources")
    assert (news["url"], news["outcome"], news["last_day"]) == (
        site.feed_url(),
        "unchanged",
        {"new": 1, "unchanged": 1},
    )
    assert (paid["outcome"], paid["error"], paid["failures"]) == ("failed", "HTTP 500", 2)
    assert (later["outcome"], later["polled_at"]) == (None, None)
    assert "hunter22" not in str(shown) and "s3cret" not in str(shown)


def test_outcomes_are_kept_for_thirty_days(room):
    room.ingest()
    go_back(room, "31 days")
    polls(room, 2)
    assert room.sql("SELECT source, outcome FROM source_polls") == [("news", "unchanged")] * 2


def test_dead_credentials_alert_at_once_and_once(room, site):
    for status in (401, 500, 401):
        site.inject("GET", ".*", answer(status))
        room.ingest()
        assert len(room.alerts) == 1
    assert room.alerts == ['Source "news" cannot be read (HTTP 401); check its credentials in newsposts.yaml']
    room.ingest()
    assert (room.alerts, len(room.sql("SELECT id FROM alerts"))) == ([], 1)


def test_a_flaky_source_alerts_only_when_it_keeps_failing(room, site):
    site.inject("GET", ".*", answer(500), 2)
    polls(room, 3)
    site.inject("GET", ".*", answer(500), None)
    polls(room, 2)
    assert room.sql("SELECT id FROM alerts") == []
    room.ingest()
    assert "keeps failing (HTTP 500)" in room.alerts[0]
    room.configure(sources=[])
    assert any_source_due(room.db, room.config)
    room.ingest()
    assert room.alerts == [] and not any_source_due(room.db, room.config)


def test_many_sources_failing_together_share_an_alert(room, site):
    room.configure(sources=[site.feed_url(f"f{number}") for number in range(20)])
    site.inject("GET", ".*", answer(500), None)
    polls(room, 4)
    [alert] = room.alerts
    assert alert.startswith("20 sources keep failing")
    site.heal()
    room.ingest()
    assert room.alerts == []


@pytest.mark.parametrize(("usual", "alerts"), [("2 hours", 1), ("7 days", 0)])
def test_silence_is_judged_by_what_is_usual_for_the_source(room, site, usual, alerts):
    for number in range(5):
        room.sql("UPDATE sources SET last_new_at = last_new_at - %s::interval", usual)
        site.publish(f"Story {number}")
        room.ingest()
    room.sql("UPDATE sources SET last_new_at = last_new_at - interval '10 days'")
    room.ingest()
    assert ["nothing new since" in alert for alert in room.alerts] == [True] * alerts
    site.publish("Back again")
    room.ingest()
    assert room.alerts == []


def test_a_feed_that_is_gone_is_left_alone_and_reported(room, site):
    site.inject("GET", ".*", answer(410), None)
    polls(room, 2)
    assert len(site.requests) == 1
    assert "the feed is gone" in room.alerts[0]


@pytest.mark.parametrize(
    ("fault", "outcome", "requests"),
    [
        (answer(502), "empty", 2),
        (drop_before, "empty", 2),
        (answer(404), "failed", 1),
        (answer(401), "unauthorised", 1),
        (answer(503, Retry_After="60"), "throttled", 1),
    ],
)
def test_only_what_is_transient_is_retried(room, site, fault, outcome, requests):
    site.inject("GET", ".*", fault)
    assert (room.ingest().outcomes, len(site.requests)) == ({outcome: 1}, requests)


@pytest.mark.parametrize(
    ("second", "target", "then"),
    [
        (308, "/new.xml", ["/new.xml"]),
        (302, "/new.xml", ["/news.xml", "/hop", "/new.xml"]),
        (301, "/parked", ["/news.xml", "/hop", "/parked", "/"]),
        (301, "/new.xml?token=s3cret", ["/news.xml", "/hop", "/new.xml"]),
    ],
)
def test_a_move_is_kept_only_if_every_hop_is_permanent_and_it_leads_to_a_feed(room, site, second, target, then):
    redirect(site, "/news.xml", 301, "/hop")
    redirect(site, "/hop", second, target)
    site.pages["/parked"] = "<html>For sale</html>"
    room.ingest()
    assert paths_of_next_poll(room, site) == then


def test_a_move_is_forgotten_when_its_target_fails(room, site):
    redirect(site, "/news.xml", 301, "/new.xml")
    room.ingest()
    site.pages = {"/new.xml": Response(b"", 404)}
    room.ingest()
    assert paths_of_next_poll(room, site) == ["/news.xml"]


def test_trust_does_not_move_with_a_feed(room, site):
    room.configure(trusted_hosts=["localhost"])
    redirect(site, "/news.xml", 301, f"http://localhost:{site.port}/new.xml")
    assert room.ingest().outcomes == {"empty": 1}
    room.configure(trusted_hosts=[])
    assert "private address" in room.ingest().problems["news"]


@pytest.mark.parametrize("spoilt", ["\0", "\ud800"])
def test_data_that_cannot_be_stored_costs_only_its_source(room, site, monkeypatch, spoilt):
    room.configure(sources=[{"name": name, "url": site.feed_url(name)} for name in ("bad", "news")])
    site.publish("Spoilt", feed="bad")
    site.publish("Port reopens")
    with monkeypatch.context() as patch:
        alter_entries(patch, lambda entry: entry._replace(summary=spoilt) if entry.title == "Spoilt" else entry)
        assert "cannot be stored" in room.ingest().problems["bad"]
    assert room.statuses == {"Port reopens": "new"}
    room.ingest()
    assert room.statuses["Spoilt"] == "new"


def test_an_entry_seen_again_gets_its_new_engagement(room, site, monkeypatch):
    site.publish("Port reopens")
    for points in (9, 120, None):
        alter_entries(monkeypatch, lambda entry, points=points: entry._replace(engagement=points))
        room.ingest()
    assert room.sql("SELECT engagement FROM entries") == [(120,)]


def test_one_notice_names_the_downtime_and_the_feeds_that_may_have_overflowed(room, site):
    room.configure(sources=[{"name": name, "url": site.feed_url(name)} for name in ("busy", "calm")])
    for round_ in range(2):
        go_back(room, "9 hours")
        site.feeds["busy"].clear()
        for feed in ("busy", "busy", "calm", "calm"):
            site.publish(f"Story {round_} {len(site.feeds[feed])} {feed}", feed=feed)
        polls(room, 2)
    [notice] = room.alerts
    assert notice.startswith("Nothing was polled for 9h") and '"busy"' in notice and "calm" not in notice


def test_a_daily_cron_is_not_downtime_every_day(room):
    for _ in range(4):
        go_back(room, "1 day")
        room.ingest()
    assert len(room.alerts) == 1
