from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from newsposts_dagster.rules import pacing
from newsposts_dagster.rules.pacing import Pacing, PostTiming, Timetable, next_send_time

BERLIN = ZoneInfo("Europe/Berlin")  # in 2027 its clocks go forward on 28 March and back on 31 October
NEVER = datetime(2040, 1, 1, tzinfo=UTC)


def at(text):
    return datetime.fromisoformat(f"2027-{text}").replace(tzinfo=BERLIN).astimezone(UTC)


def booked(rules, now, *wishes):
    times = Timetable(Pacing(**rules), BERLIN, at(now)).book(wishes)
    return [f"{max(time, at(now)).astimezone(BERLIN):%m-%d %H:%M}" for time in times]


@pytest.mark.parametrize(
    ("rules", "taken", "wanted", "expected"),
    [
        ({"min_gap": "10m"}, ["01-04 11:55"], "01-04 12:00", "01-04 12:05"),
        ({"min_gap": "10m"}, ["01-04 12:08"], "01-04 12:00", "01-04 12:18"),
        ({"min_gap": "2h"}, ["03-28 01:30"], "03-28 01:31", "03-28 04:30"),
        ({"quiet_hours": "22:00-07:00"}, [], "01-04 21:59", "01-04 21:59"),
        ({"quiet_hours": "22:00-07:00"}, [], "03-27 22:00", "03-28 07:00"),
        ({"quiet_hours": "22:00-07:00"}, [], "10-31 02:30", "10-31 07:00"),
        ({"quiet_hours": ["Sat-Sun 00:00-24:00", "18:00-08:00"]}, [], "01-08 19:00", "01-11 08:00"),
        ({"max_per_day": 2}, ["10-31 00:10", "10-31 09:00"], "10-31 23:30", "11-01 00:00"),
        ({"max_per_day": 1}, ["01-03 23:50"], "01-04 00:10", "01-04 00:10"),
        ({"slots": "08:30, 17:00"}, [], "01-04 08:31", "01-04 17:00"),
        ({"slots": ["08:30", "17:00"]}, ["01-04 17:00"], "01-04 09:00", "01-05 08:30"),
        ({"slots": ["Mon-Fri 9:00"]}, [], "01-08 10:00", "01-11 09:00"),
        ({"slots": ["02:30"]}, [], "03-28 00:00", "03-28 03:30"),
        ({"slots": ["02:30"]}, ["10-31 02:30"], "10-31 00:00", "11-01 02:30"),
        ({"slots": ["06:30", "12:00"], "quiet_hours": "22:00-07:00"}, [], "01-04 01:00", "01-04 12:00"),
    ],
)
def test_the_next_send_time_keeps_every_rule_across_daylight_saving(rules, taken, wanted, expected):
    assert next_send_time(Pacing(**rules), BERLIN, [at(time) for time in taken], at(wanted)) == at(expected)


@pytest.mark.parametrize(
    "rules",
    [
        {"quiet_hours": "22:00"},
        {"quiet_hours": "00:00-24:00"},
        {"quiet_hours": "22:00-07:00", "slots": ["03:00"]},
        {"slots": ["25:00"]},
        {"slots": ["Funday 09:00"]},
    ],
)
def test_hours_that_make_no_sense_are_refused(rules):
    with pytest.raises(ValidationError):
        Pacing(**rules)


def test_a_chosen_time_is_literal_and_others_keep_clear_of_it():
    rules = {"min_gap": "30m", "delay": "1h", "quiet_hours": "12:00-13:00"}
    noon = at("01-04 12:00")
    wishes = (
        PostTiming(noon, NEVER),
        PostTiming(at("01-04 13:10"), NEVER, chosen=True),
        PostTiming(noon, NEVER, chosen=True),
    )
    assert booked(rules, "01-04 12:00", *wishes) == ["01-04 13:40", "01-04 13:10", "01-04 12:00"]


def test_after_an_outage_posts_keep_their_gap_and_the_quiet_hours():
    wishes = [PostTiming(at("01-04 09:00"), NEVER, chosen=chosen) for chosen in (True, True, False)]
    rules = {"min_gap": "10m", "quiet_hours": "22:00-07:00"}
    assert booked(rules, "01-04 21:45", *wishes) == ["01-04 21:45", "01-04 21:55", "01-05 07:00"]


@pytest.mark.parametrize(("now", "expected"), [("01-04 08:50", "01-04 08:50"), ("01-04 11:00", "01-04 17:00")])
def test_a_missed_slot_stays_open_only_a_while(now, expected):
    assert booked({"slots": ["08:30", "17:00"]}, now, PostTiming(at("01-04 07:00"), NEVER)) == [expected]


@given(
    st.builds(
        Pacing,
        min_gap=st.sampled_from(["0s", "7m", "3h"]),
        max_per_day=st.none() | st.integers(1, 4),
        quiet_hours=st.sampled_from([[], "22:00-07:00"]),
        delay=st.sampled_from(["0s", "90m"]),
        slots=st.sampled_from([[], ["02:30", "08:30", "09:00", "17:00"]]),
    ),
    st.sampled_from([at("03-27 12:00"), at("10-30 12:00")]),
    st.lists(st.integers(0, 3000), max_size=10),
)
def test_any_timetable_keeps_its_rules(rules, now, minutes):
    wishes = [PostTiming(now + timedelta(minutes=ahead), NEVER) for ahead in minutes]
    times = Timetable(rules, BERLIN, now).book(wishes)
    local = [time.astimezone(BERLIN) for time in times]
    assert all(time >= wish.wanted_at + rules.delay for time, wish in zip(times, wishes, strict=True))
    assert all(later - earlier >= rules.min_gap for earlier, later in pairwise(sorted(times)))
    assert max(Counter(time.date() for time in local).values(), default=0) <= (rules.max_per_day or 10)
    assert not rules.quiet_hours or all(7 <= time.hour < 22 for time in local)
    assert not rules.slots or len(set(times)) == len(times)
    taken = []
    for wish, time in sorted(zip(wishes, times, strict=True), key=lambda pair: pair[0].wanted_at):
        assert time == next_send_time(rules, BERLIN, sorted(taken), wish.wanted_at + rules.delay)
        taken.append(time)


@pytest.mark.parametrize(
    "rules", [{"min_gap": "5m", "quiet_hours": "22:00-07:00"}, {"max_per_day": 3}, {"slots": ["08:30", "17:00"]}]
)
def test_each_post_of_a_long_queue_takes_only_a_few_steps(rules, monkeypatch):
    steps, step, rules = [], pacing._step, Pacing(**rules)
    monkeypatch.setattr(pacing, "_step", lambda *given: steps.append(given) or step(*given))
    noon = at("01-04 12:00")
    Timetable(rules, BERLIN, noon).book([PostTiming(noon + timedelta(seconds=second), NEVER) for second in range(300)])
    assert len(steps) < 300 * 8
