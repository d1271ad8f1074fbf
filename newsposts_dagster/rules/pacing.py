"""When a channel may send."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from pydantic import Field

from newsposts_dagster.core.settings import Duration, Settings


class Pacing(Settings):
    min_gap: Duration = Field(timedelta(minutes=5), description="The least time between two posts.")


def next_send_time(rules: Pacing, earlier: Sequence[datetime], wanted: datetime) -> datetime:
    """The first moment from `wanted` that keeps the channel's gap. `earlier` is in order."""
    return max(wanted, earlier[-1] + rules.min_gap) if earlier and rules.min_gap else wanted
