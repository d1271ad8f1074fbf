"""The queue of edits that the verifier has yet to read, and its verdicts. A trigger adds each edit to the queue."""

from collections.abc import Mapping
from dataclasses import asdict

from psycopg.types.json import Jsonb

from newsposts_dagster.core.database import Db
from newsposts_dagster.rules.finding import Verdict


def any_waiting(db: Db) -> bool:
    return db.one(bool, "SELECT EXISTS (SELECT FROM edit_checks WHERE verdicts IS NULL)")


def waiting_revisions(db: Db, most: int) -> list[int]:
    """Oldest first. One that was replaced, rejected or timed out leaves the queue: a reopened one joins it again."""
    db.execute(
        """DELETE FROM edit_checks c WHERE verdicts IS NULL
             AND NOT EXISTS (SELECT FROM reviews v WHERE v.revision_id = c.revision_id AND closed_at IS NULL)
             AND NOT EXISTS (SELECT FROM decisions d WHERE d.revision_id = c.revision_id AND verdict = 'approved')"""
    )
    return db.all(int, "SELECT revision_id FROM edit_checks WHERE verdicts IS NULL ORDER BY 1 LIMIT %s", [most])


def record_verdicts(db: Db, revision_id: int, verdicts: Mapping[str, Verdict]) -> list[str]:
    """Returns the channels on which the revision has been approved already."""
    stored = Jsonb({name: asdict(verdict) for name, verdict in verdicts.items()})
    db.execute("UPDATE edit_checks SET verdicts = %s, read_at = now() WHERE revision_id = %s", [stored, revision_id])
    db.execute("UPDATE reviews SET card_version = card_version + 1 WHERE revision_id = %s", [revision_id])
    query = "SELECT unnest(channels) FROM decisions WHERE revision_id = %s AND verdict = 'approved'"
    return db.all(str, query, [revision_id])
