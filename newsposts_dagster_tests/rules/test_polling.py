from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsposts_dagster.core.clock import parse_duration, spell
from newsposts_dagster.rules.polling import FASTEST, SLOWEST, USUAL, poll_interval, usual_gap

AT = datetime(2027, 1, 5, tzinfo=UTC)
SPANS = st.floats(0, 17).map(lambda power: timedelta(seconds=round(2.9**power)))  # a second to two years


@pytest.mark.parametrize(
    ("gap", "silence", "max_age", "interval"),
    [
        ("10s", "0s", "24h", "2m"),  # a wire
        ("45m", "0s", "24h", "4m30s"),  # a newspaper by day
        ("45m", "7h30m", "24h", "9m"),  # and after a night
        ("10s", "3d", "24h", "30m"),  # a wire that has died
        ("7d", "20m", "24h", "10m"),  # a blog that has just published
        ("7d", "3h", "24h", "18m"),
        ("7d", "2d", "24h", "30m"),
        ("7d", "2d", "1h", "15m"),
        ("7d", "2d", "6m", "1m30s"),
        ("7d", "2d", "2m", "1m"),
        (None, "0s", "24h", "10m"),
        (None, "2d", "24h", "30m"),
    ],
)
def test_a_source_is_polled_by_how_often_it_publishes(gap, silence, max_age, interval):
    assert spell(poll_interval(gap and parse_duration(gap), *map(parse_duration, (silence, max_age)))) == interval


@given(st.none() | SPANS, SPANS, SPANS, st.sampled_from([FASTEST, USUAL]))
def test_it_is_polite_and_yet_no_story_grows_stale_unseen(gap, silence, max_age, fastest):
    interval = poll_interval(gap, silence, max_age, fastest)
    assert timedelta(0) < interval <= min(SLOWEST, max_age)
    assert interval <= max_age / 4 or interval <= timedelta(minutes=1)
    assert interval >= min(fastest, max_age / 4)


@given(SPANS, SPANS, SPANS, SPANS)
def test_a_quieter_source_is_never_polled_sooner(gap, silence, max_age, more):
    interval = poll_interval(gap, silence, max_age)
    assert interval <= min(poll_interval(gap + more, silence, max_age), poll_interval(gap, silence + more, max_age))


@pytest.mark.parametrize(
    ("hours_ago", "gap"),
    [
        (range(1, 11), "1h"),
        ([5000, *range(10, 0, -1), None, -24], "1h"),  # only the latest ten, in any order, and none from the future
        ([28, 29, 30], "10h"),
        ([0] * 20, None),  # every entry bears the time at which the feed was built
        ([1, 2, None], None),
    ],
)
def test_the_usual_gap_is_that_of_the_latest_entries(hours_ago, gap):
    times = [None if hours is None else AT - timedelta(hours=hours) for hours in hours_ago]
    assert usual_gap(times, AT) == (gap and parse_duration(gap))
