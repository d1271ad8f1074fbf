"""Messages to our own people."""

from datetime import datetime

from newsposts_dagster.core.database import Db


def prune_messages(db: Db, before: datetime) -> dict[str, int]:
    """Returns how many of each thing were removed."""
    copies = "UPDATE digest_deliveries SET message = '{}' WHERE state = 'sent' AND tried_at < %s AND message <> '{}'"
    return {
        "copies of sent digests": db.execute(copies, [before]).rowcount,
        "cleared alerts": db.execute("DELETE FROM alerts WHERE cleared_at < %s", [before]).rowcount,
    }
