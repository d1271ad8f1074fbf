"""Reads the health views, all from one snapshot."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import psycopg
from psycopg.rows import dict_row
from psycopg.types.numeric import FloatLoader

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.settings import General
from newsposts_dagster.reports.advice import Fix, advise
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
    with db.transaction(force_rollback=True), db.cursor(row_factory=dict_row) as cursor:
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        db.execute("SELECT set_config('newsposts.days', %s, true)", [str(days)])
        _use_zone(db, settings)
        cursor.adapters.register_loader("numeric", FloatLoader)
        since = scalar(db, "SELECT health_since()")
        # Never prepared: the best plan depends on the period.
        tables = {
            name: cursor.execute(f"SELECT * FROM health_{name} ORDER BY {section.order}", prepare=False).fetchall()
            for name, section in SECTIONS.items()
        }
        problems = list_problems(db, sources, settings.channels)
    totals, configured = tables["days"].pop(), set(sources)
    del totals["day"]
    tables["sources"] = [row for row in tables["sources"] if row["source"] in configured]
    return Health(settings, days, since, totals, tables, advise(tables, problems))


def _use_zone(db: Db, settings: General) -> None:
    choose = "SELECT set_config('TimeZone', %s, true)"
    try:
        with db.transaction():
            db.execute(choose, [settings.timezone])
    except psycopg.errors.InvalidParameterValue:  # a zone newer than this Postgres: today's offset stands in for it
        offset = now().astimezone(settings.zone).utcoffset()
        db.execute(choose, [str(offset.total_seconds() / 3600 if offset else 0)])
