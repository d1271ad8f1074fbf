"""Queues alerts. `status` lists the open ones and recent notices, and the review pass delivers them to Slack."""

from datetime import datetime, timedelta

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.secrets import redact

NEWS_FOR = timedelta(days=1)  # how long `status` lists a notice
QUEUE_FULL = "queue full"  # the cause of an alert that is for editors, not for whoever runs newsposts


def raise_alert(db: Db, cause: str, message: str, *, notice: bool = False) -> None:
    """Say something once per cause. An alert stays open until cleared; a notice is news that needs no clearing."""
    db.execute(
        """INSERT INTO alerts (cause, message, notice) VALUES (%s, %s, %s)
           ON CONFLICT (cause) WHERE cleared_at IS NULL DO UPDATE SET message = excluded.message
           WHERE alerts.message <> excluded.message""",
        [cause, redact(message), notice],
    )


def clear_alert(db: Db, cause: str) -> None:
    db.execute("UPDATE alerts SET cleared_at = now() WHERE cause = %s AND cleared_at IS NULL", [cause])


def withdraw_alert(db: Db, cause: str) -> None:
    """Close it with no word that it has cleared, so that it can be raised afresh."""
    db.execute(
        """UPDATE alerts SET cleared_at = now(), clear_sent_at = now(), sent_at = coalesce(sent_at, now())
           WHERE cause = %s AND cleared_at IS NULL""",
        [cause],
    )


def notices_since(db: Db, since: datetime) -> list[str]:
    rows = db.execute("SELECT message FROM alerts WHERE notice AND raised_at >= %s ORDER BY id", [since])
    return [row.message for row in rows]


def retire_old_news(db: Db) -> None:
    """Where there is no Slack. Otherwise setting it up would bring every notice that there has ever been."""
    db.execute(
        """UPDATE alerts SET sent_at = now(), clear_sent_at = cleared_at
           WHERE sent_at IS NULL AND (cleared_at IS NOT NULL OR notice AND raised_at < now() - %s)""",
        [NEWS_FOR],
    )
