"""A ping makes its source due: at once, past every cache, and at a bounded cost."""

from datetime import timedelta
from email.utils import format_datetime

from newsposts_dagster.core.clock import now
from newsposts_dagster.ingest.push.pings import FOLLOW_UP, ping
from newsposts_dagster.ingest.schedule import any_source_due, next_push_at
from newsposts_dagster.runtime.polling import poll_newsroom
from newsposts_dagster_tests.fakes.server import Response, answer
from newsposts_dagster_tests.ingest.push.steps import poll_due, wait


def pinged(room, name="news"):
    ping(room.db, room.config.named_sources[name].address_digest)


def test_a_ping_wakes_up_and_polls_only_its_source_and_once_more_a_little_later(room, site):
    room.configure(sources=[{"name": name, "url": site.feed_url(name)} for name in ("news", "other")])
    poll_due(room)
    site.requests.clear()
    assert not any_source_due(room.db, room.config) and next_push_at(room.db, room.config) is None
    with room.store.connect() as listener:
        listener.execute("LISTEN newsposts_wake")
        pinged(room)
        assert [each.payload for each in listener.notifies(timeout=5, stop_after=1)] == ["public poll"]
    assert any_source_due(room.db, room.config) and next_push_at(room.db, room.config) <= now()
    assert poll_due(room).entries == 0

    site.publish("The feed lagged")
    assert not any_source_due(room.db, room.config)
    assert now() < next_push_at(room.db, room.config) <= now() + FOLLOW_UP
    wait(room, FOLLOW_UP.total_seconds())
    assert poll_due(room).entries == 1
    assert [request.path for request in site.requests] == ["/news.xml"] * 2
    assert next_push_at(room.db, room.config) is None


def test_a_ping_during_a_poll_gets_a_poll_of_its_own(room, site):
    def publish_after_answering(work):
        response = work()
        site.publish("Just too late")
        with room.store.connect() as db:
            ping(db, room.config.sources[0].address_digest)
        return response

    site.inject("GET", "/news.xml", publish_after_answering, 1)
    assert (poll_due(room).entries, poll_due(room).entries) == (0, 1)
    site.feeds.clear()
    site.inject("GET", "/news.xml", lambda work: (publish_after_answering(work), site.publish("Also late"))[0], 1)
    pinged(room)
    assert (poll_due(room).entries, poll_due(room).entries) == (0, 1)


def test_a_pinged_poll_takes_no_cached_answer(room, sport, site):
    """The feed changes within the second of its Last-Modified, and another newsroom holds a copy from just before."""
    stamp = format_datetime(now(), usegmt=True)

    def by_the_second(work):
        if "If-Modified-Since" in site.requests[-1].headers:
            return Response(b"", 304)
        return Response(work().body, headers={"Last-Modified": stamp})

    site.inject("GET", "/news.xml", by_the_second, None)
    poll_due(room)
    poll_newsroom(sport.home, sport.db, sport.live_run(), everything=True)
    site.publish("Port reopens")
    pinged(room)
    assert not any_source_due(sport.db, sport.config)
    assert poll_due(room).entries == 1
    assert site.requests[-1].headers["Cache-Control"] == "no-cache"
    assert room.sql("SELECT cursor ? 'pushed' AS marked, cursor ? 'Last-Modified' FROM sources") == [(False, True)]


def test_a_ping_waits_for_a_host_that_asked_to_be_left_alone(room, site):
    for refusal, seconds in ((answer(429, Retry_After="600"), 600), (answer(429), 60)):
        site.inject("GET", "/news.xml", refusal)
        room.ingest()
        site.publish(f"After {seconds} seconds")
        pinged(room)
        wait(room, seconds - 10)
        assert not poll_due(room).outcomes
        assert now() < next_push_at(room.db, room.config) < now() + timedelta(seconds=10)
        wait(room, 10)
        assert poll_due(room).entries == 1


def test_a_flood_costs_a_few_fetches_and_writes_and_its_last_ping_is_answered(room, site):
    poll_due(room)
    site.requests.clear()
    versions, began = set(), now()
    for _ in range(12):
        for _ in range(20):
            pinged(room)
            versions.update(room.sql("SELECT xmin::text, xmax::text FROM source_pings"))
        poll_due(room)
    assert 4 <= len(site.requests) <= 4 + (now() - began) / timedelta(seconds=15)
    assert len(versions) == len(site.requests) + 1
    site.publish("In the flood")
    wait(room, 15)
    assert poll_due(room).entries == 1


def test_a_run_of_real_stories_is_not_held_back(room, site):
    poll_due(room)
    for number in range(12):
        site.publish(f"Story {number}")
        pinged(room)
        assert poll_due(room).entries == 1


def test_a_ping_for_a_source_that_then_leaves_wakes_nothing(room, site):
    poll_due(room)
    pinged(room)
    room.configure(sources=[])
    assert not any_source_due(room.db, room.config) and next_push_at(room.db, room.config) is None
