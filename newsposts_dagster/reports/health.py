"""Reads the health views, all from one snapshot."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

import psycopg

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.general_settings import General
from newsposts_dagster.reports.advice import Fix, advise
from newsposts_dagster.reports.health_views import SourceFigures
from newsposts_dagster.reports.problem_list import list_problems
from newsposts_dagster.reports.sections import SECTIONS, Row, worded

DAYS = 14


@dataclass(frozen=True)
class Health:
    settings: General
    days: int
    since: datetime
    totals: Row  # the columns of `days`, for the whole period
    tables: dict[str, list[Row]]
    fixes: list[Fix]

    def cells(self, name: str, most: int | None = None) -> list[list[str]]:
        """A section's rows in words, under the headings of `Section.shown`."""
        shown = SECTIONS[name].shown
        return [[worded(row, column, self.settings) for column in shown] for row in self.tables[name][:most]]

    @property
    def headlines(self) -> dict[str, str]:
        def overall(name: str, column: str) -> str:
            return worded(self.tables[name][0], column, self.settings) if self.tables[name] else "–"

        return {
            "Stories seen": f"{sum(row['items'] for row in self.tables['items']):,}",
            "Drafts approved": overall("reviews", "approval_rate"),
            "Median decision": overall("decisions", "median_seconds"),
            "Posts published": worded(self.totals, "posts", self.settings),
            "Model spend": worded(self.totals, "cost_usd", self.settings),
            "Spend per post": worded(self.totals, "usd_per_post", self.settings),
        }


def read_health(db: Db, settings: ChannelSettings, sources: Collection[str], days: int = DAYS) -> Health:
    """`sources` names those in the config: one that was removed is nothing to fix."""
    # The rollback also drops prepared statements, whose plans would suit only one period.
    with db.transaction(force_rollback=True):
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        db.execute("SELECT set_config('newsposts.days', %s, true)", [str(days)])
        _use_zone(db, settings)
        since = db.one(datetime, "SELECT health_since()")
        views = {
            name: db.all(section.row, f"SELECT {section.select} FROM health_{name} ORDER BY {section.order}")
            for name, section in SECTIONS.items()
        }
        problems = list_problems(db, sources, settings.channels)
    configured = set(sources)
    views["sources"] = [row for row in views["sources"] if isinstance(row, SourceFigures) and row.source in configured]
    tables = {name: [row._asdict() for row in rows] for name, rows in views.items()}
    totals = tables["days"].pop()
    del totals["day"]
    return Health(settings, days, since, totals, tables, advise([*chain(*views.values())], problems))


def _use_zone(db: Db, settings: General) -> None:
    choose = "SELECT set_config('TimeZone', %s, true)"
    try:
        with db.transaction():
            db.execute(choose, [settings.timezone])
    except psycopg.errors.InvalidParameterValue:  # a zone newer than this Postgres: today's offset stands in for it
        offset = now().astimezone(settings.zone).utcoffset()
        db.execute(choose, [str(offset.total_seconds() / 3600 if offset else 0)])
