from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from newsposts_dagster.core.clock import parse_chosen_time, retry_after

NOON = datetime(2027, 3, 27, 12, tzinfo=UTC)  # Berlin's clocks go forward that night
BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    ("text", "hours_ahead"),
    [("now", 0), ("90m", 1.5), ("18:30", 5.5), ("9:00", 19), ("2027-03-28T09:00", 19), ("2027-03-27T15:00Z", 3)],
)
def test_a_chosen_time_is_local_unless_it_says(text, hours_ahead):
    assert parse_chosen_time(text, BERLIN, NOON).astimezone(UTC) == NOON + timedelta(hours=hours_ahead)


@pytest.mark.parametrize("text", ["25:00", "03/04/2027", "2027-04-01", "2020-01-01T09:00", "soon"])
def test_an_unclear_or_past_time_is_refused(text):
    with pytest.raises(ValueError, match=text):
        parse_chosen_time(text, BERLIN, NOON)


def test_retry_after_is_seconds_or_a_date():
    assert retry_after("120", NOON) == retry_after("Sat, 27 Mar 2027 12:02:00 GMT", NOON) == NOON + timedelta(minutes=2)
    assert retry_after("later", NOON) is retry_after(None, NOON) is None
