"""Flags items that look like an earlier one. A flag informs the editor and drops nothing."""

from datetime import timedelta

from newsposts_dagster.core.database import Db, Run
from newsposts_dagster.triage.settings import TriageSettings

WINDOW = timedelta(days=14)


def flag_duplicates(db: Db, settings: TriageSettings, run: Run) -> int:
    """The number of items flagged."""
    waiting = db.execute(
        """SELECT item_hash, title FROM items
           WHERE status = 'new' AND compared_at IS NULL AND (%(live)s OR partition_key = %(partition)s)
           ORDER BY fresh_from, item_hash""",
        run.params,
    ).fetchall()
    if not waiting:
        return 0
    from newsposts_dagster.triage.similarity import closest

    window = db.execute(
        "SELECT item_hash, title FROM items WHERE first_seen_at > now() - %s AND compared_at IS NOT NULL", [WINDOW]
    ).fetchall()
    titles, flags = [row.title for row in window], []
    for item in waiting:
        match = closest(item.title, titles)
        flags.append(
            (window[match[0]].item_hash, f"headlines {match[1]:.0f}% alike", item.item_hash)
            if match
            else (None, None, item.item_hash)
        )
        window.append(item)
        titles.append(item.title)
    db.cursor().executemany(
        """UPDATE items SET compared_at = now(), duplicate_of = %s, duplicate_reason = %s
           WHERE item_hash = %s AND compared_at IS NULL""",
        sorted(flags, key=lambda flag: flag[2]),
    )
    return sum(flag[0] is not None for flag in flags)
