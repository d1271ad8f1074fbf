"""Which hours a day's digest covers, and when it may go out."""

from datetime import UTC, date, datetime, time, timedelta

from newsposts_dagster.core.general_settings import General
from newsposts_dagster.digest.settings import DigestSettings

DAY = timedelta(days=1)


def day_of(settings: General, moment: datetime) -> date:
    return moment.astimezone(settings.zone).date()


def _moment(settings: General, day: date, clock: time) -> datetime:
    return datetime.combine(day, clock, settings.zone).astimezone(UTC)


def bounds(settings: General, day: date) -> tuple[datetime, datetime]:
    return _moment(settings, day, time.min), _moment(settings, day + DAY, time.min)


def due_at(settings: DigestSettings, day: date) -> datetime:
    return _moment(settings, day + DAY, settings.digest_rules.send_at)


def day_due(settings: DigestSettings, at: datetime) -> date:
    """The one day whose digest may go out unasked at this moment. Earlier ones are old news."""
    day = day_of(settings, at) - DAY
    while due_at(settings, day) > at:
        day -= DAY
    return day
