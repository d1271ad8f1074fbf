"""Which channels are paused, and who paused them. A channel's own pause covers every name of its account."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from newsposts_dagster.core.database import Db


@dataclass(frozen=True)
class Pause:
    by: str | None  # None for the command line without `--as`
    at: datetime | None
    of_all: bool  # resuming every channel lifts it

    @property
    def words(self) -> str:
        return f"paused by {self.by}" if self.by else "paused"


def pause_of_all(db: Db) -> Pause | None:
    row = db.execute("SELECT paused_by, paused_at, true FROM install WHERE paused").fetchone()
    return row and Pause(*row)


def pauses(db: Db, names: Collection[str]) -> dict[str, Pause]:
    """Those of these channels that are paused. A channel's own pause is given before that of all."""
    rows = db.execute("SELECT name, paused_by, paused_at, paused_with_all FROM channels WHERE paused")
    own, of_all = {name: Pause(*facts) for name, *facts in rows}, pause_of_all(db)
    return {name: pause for name in names if (pause := own.get(name, of_all))}
