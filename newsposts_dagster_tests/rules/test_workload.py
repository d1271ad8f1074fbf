from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from newsposts_dagster.rules.workload import ReviewRules

BERLIN = ZoneInfo("Europe/Berlin")
OFFICE = "Mon-Fri 08:00-18:00"


def at(text):
    return datetime.fromisoformat(f"2027-{text}").replace(tzinfo=BERLIN).astimezone(UTC)


@pytest.mark.parametrize(
    ("hours", "asked", "deadline"),
    [
        ([], "03-28 00:00", "03-28 05:00"),
        (OFFICE, "01-04 09:00", "01-04 13:00"),
        (OFFICE, "01-04 17:00", "01-05 11:00"),
        (OFFICE, "03-26 17:00", "03-29 11:00"),
        (OFFICE, "01-09 12:00", "01-11 12:00"),
        ("08:00-11:00, 10:00-11:30", "01-04 08:00", "01-05 08:30"),
        ("22:00-02:00", "01-04 01:00", "01-05 01:00"),
    ],
)
def test_a_deadline_pauses_outside_review_hours(hours, asked, deadline):
    assert ReviewRules(timeout="4h", hours=hours).deadline(BERLIN, at(asked)) == at(deadline)


@pytest.mark.parametrize(
    ("time", "stories"), [("08:00", 1), ("09:59", 1), ("10:00", 2), ("13:00", 3), ("17:59", 5), ("23:00", 5)]
)
def test_the_days_stories_are_spread_over_its_hours(time, stories):
    assert ReviewRules(max_per_day=5, hours=OFFICE).quota(BERLIN, at(f"01-04 {time}")).stories == stories
