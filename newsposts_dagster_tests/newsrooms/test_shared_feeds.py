"""A feed that several newsrooms follow is fetched once a poll, and each of them sees every entry."""

import random
from datetime import timedelta

import pytest

from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.core.database import Run
from newsposts_dagster.ingest.schedule import any_source_due
from newsposts_dagster.runtime.polling import poll_newsroom, poll_together
from newsposts_dagster.store import runs
from newsposts_dagster_tests.fakes.server import answer


def a_run():
    return Run(str(random.random()), partition_of(now()))


def together(*rooms, everything=True):
    polled = poll_together(
        [room.home for room in rooms], a_run(), lambda _, e: pytest.fail(repr(e)), everything=everything
    )
    return [polled[room.home.name] for room in rooms]


def titles(room):
    return sorted(row.title for row in room.sql("SELECT title FROM entries"))


def fetches(site):
    return len(site.calls("GET", "/news.xml"))


def test_whoever_polls_sees_every_entry_for_one_fetch_whatever_each_had_seen(room, sport, site):
    draw, published = random.Random(3), []
    for turn in range(14):
        if turn == 0 or draw.random() < 0.5:
            published.append(site.publish(f"Story {turn:02}").title)
        polling = [room] if turn < 3 else draw.sample([room, sport], draw.choice([1, 2]))
        together(*polling)
        assert [titles(each) for each in polling] == [published] * len(polling)
        assert fetches(site) == turn + 1
    assert room.sql("SELECT fingerprint, link, guid, published_at FROM entries WHERE title = 'Story 00'") == sport.sql(
        "SELECT fingerprint, link, guid, published_at FROM entries WHERE title = 'Story 00'"
    )


def test_a_failure_is_shared_and_loses_nothing(room, sport, site):
    site.publish("Before")
    together(room)
    site.inject("GET", "/news.xml", answer(500))
    assert [each.problems for each in together(room, sport)] == [{"news": "failed: HTTP 500"}] * 2
    assert [each.problems for each in together(room, sport)] == [{}] * 2
    assert (titles(sport), fetches(site)) == (["Before"], 3)


def test_a_newsroom_that_is_due_later_takes_the_copy_and_is_then_due_with_the_other(room, sport, site):
    site.publish("Port reopens")
    together(room)
    room.sql("UPDATE shared_feeds SET fetched_at = now() - interval '6 minutes'")
    poll_newsroom(sport.home, sport.db, a_run(), everything=False)
    assert (titles(sport), fetches(site)) == (["Port reopens"], 1)
    assert not any_source_due(sport.db, sport.config)
    assert any_source_due(sport.db, sport.config, now() + timedelta(minutes=4))


def test_newsrooms_that_trust_different_hosts_share_nothing(room, sport, site):
    sport.configure(trusted_hosts=["intranet.example"])
    together(room, sport)
    assert fetches(site) == 2


def test_the_later_stages_are_wanted_once_an_hour_and_then_only_for_news(room, sport, site):
    def wanted():
        for each in (room, sport):
            runs.set_stages_wanted(each.db, False)
            each.sql("UPDATE sources SET polled_at = now() - interval '1 hour'")
        room.sql("UPDATE shared_feeds SET fetched_at = now() - interval '1 hour'")
        together(room, sport, everything=False)
        return [runs.are_stages_wanted(each.db) for each in (room, sport)]

    runs.log_stage(room.db, a_run(), "review_requests", 0, 0)
    assert wanted() == [False, True]
    site.inject("GET", "/news.xml", answer(500))
    assert wanted() == wanted() == [True, True]  # it fails, and then recovers
    assert wanted() == [False, True]
    site.publish("Port reopens")
    assert wanted() == [True, True]
