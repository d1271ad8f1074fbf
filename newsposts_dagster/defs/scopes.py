"""Each newsroom as it was when the definitions were loaded: its names, its channels and its partitions."""

import functools
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import dagster as dg

from newsposts_dagster.config import Config
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import in_newsroom, stored_newsrooms
from newsposts_dagster.digest.days import day_of
from newsposts_dagster.runtime.dagster.names import Names
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.runtime.rota import served
from newsposts_dagster.store import runs

warnings.simplefilter("ignore", dg.PreviewWarning)  # partitioned checks; the Dagster version is pinned
warnings.filterwarnings("ignore", "Parameter `owners`", dg.BetaWarning)  # Dagster's own use, on a sensor of many jobs

Period = Literal["hourly", "daily"]


@dataclass(frozen=True)
class Scope(Names):
    config: Config
    first_hour: datetime

    @functools.cached_property
    def posts(self) -> dict[str, dg.AssetKey]:
        return {name: self.post(name) for name in self.config.channels}

    @functools.cached_property
    def partitions(self) -> Mapping[Period, dg.TimeWindowPartitionsDefinition]:
        hourly = dg.HourlyPartitionsDefinition(start_date=self.first_hour, end_offset=1)
        first_day = day_of(self.config, hourly.start).isoformat()
        daily = dg.DailyPartitionsDefinition(start_date=first_day, timezone=self.config.timezone, end_offset=1)
        return {"hourly": hourly, "daily": daily}


Scopes = Mapping[str, Scope]


def load_scopes(home: Home) -> Scopes:
    """Gives a new newsroom its schema, so that sensors can count on it."""
    newsrooms = served(home)
    days = {name: each.config.since for name, each in newsrooms.items() if each.config.since}
    if home.has_newsrooms or not days:
        with home.store.connect() as db:
            for name in newsrooms.keys() - stored_newsrooms(db):
                newsrooms[name].store.connect().close()
            for name in newsrooms.keys() - days.keys():
                with in_newsroom(db, name):
                    days[name] = runs.first_run_day(db)
    return {
        name: Scope(name, each.config, datetime.combine(min(days[name], now().date()), datetime.min.time()))
        for name, each in newsrooms.items()
    }
