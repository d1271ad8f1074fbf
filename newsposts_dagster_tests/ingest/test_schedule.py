"""How often sources are polled, from real polls of feeds that publish at different rates."""

from datetime import timedelta

from newsposts_dagster.core.clock import now
from newsposts_dagster.ingest.listing import source_rows
from newsposts_dagster.ingest.schedule import was_due_at
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.ingest.push.steps import poll_due, wait


def intervals(room):
    return {row["name"]: row["every"] for row in source_rows(room.db, room.config)}


def follow(room, site, **minutes_apart):
    for feed, gap in minutes_apart.items():
        for number in range(1, 11):
            site.publish(f"Story {number}", feed=feed, age=timedelta(minutes=gap * number))
    room.configure(sources=[{"name": feed, "url": site.feed_url(feed)} for feed in minutes_apart])
    poll_due(room)


def test_a_busy_feed_is_polled_more_and_a_quiet_one_less_unless_the_config_says(room, site):
    follow(room, site, wire=1, paper=50, blog=10_000)
    assert intervals(room) == {"wire": "2m", "paper": "5m", "blog": "10m"}
    polled = []
    for _ in range(5):
        wait(room, 120)
        site.requests.clear()
        poll_due(room)
        polled.append("".join(sorted(request.path[1] for request in site.requests)))
    assert polled == ["w", "pw", "w", "bpw", "w"]  # those that are nearly due come along

    wait(room, 86400)
    site.inject("GET", "/wire.xml", answer(500))
    poll_due(room)
    assert intervals(room) == {"wire": "10m", "paper": "19m30s", "blog": "30m"}
    room.configure(heartbeat_url=f"{site.url}/beat")
    assert intervals(room)["blog"] == "10m"
    room.configure(heartbeat_url=None, max_age="1h")
    assert intervals(room)["blog"] == "15m"
    room.configure(
        poll_every="10m", sources=[*room.written["sources"][:2], {**room.written["sources"][2], "every": "3h"}]
    )
    assert intervals(room) == {"wire": "10m", "paper": "10m", "blog": "3h"}


def test_a_source_that_is_added_between_slow_polls_is_not_overdue(room, site):
    assert was_due_at(room.db, room.config, now() - timedelta(minutes=15))
    poll_due(room)
    wait(room, 20 * 60)
    room.configure(sources=[*room.written["sources"], site.feed_url("added")])
    assert [was_due_at(room.db, room.config, now() - timedelta(minutes=ago)) for ago in (15, 5)] == [False, True]


def test_a_feed_without_dates_is_timed_by_when_its_entries_come(room, site):
    for number in range(3):
        site.publish(f"Story {number}", age=None)
        wait(room, 1800)
        poll_due(room)
    assert intervals(room) == {"news": "3m"}
