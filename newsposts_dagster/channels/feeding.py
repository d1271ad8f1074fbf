"""Which sources stand behind a story, and so which channels it is for."""

from newsposts_dagster.core.database import Db


def feeding_sources(db: Db, item_hash: str) -> list[str]:
    """Those whose filters and baseline let it through; all of them if only an editor did."""
    rows = db.execute("SELECT DISTINCT source, passed FROM entries WHERE item_hash = %s", [item_hash]).fetchall()
    return [row.source for row in rows if row.passed] or [row.source for row in rows]
