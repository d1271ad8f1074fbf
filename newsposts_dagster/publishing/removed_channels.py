"""The posts of a channel that has left the config. They wait for a person, and carry on if it returns first."""

from collections.abc import Collection
from datetime import datetime

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import count
from newsposts_dagster.store.alerts import raise_alert
from newsposts_dagster.store.posts import move, select_posts


def with_waiting_posts(db: Db, settings: ChannelSettings) -> list[str]:
    """The channels, of those that are not in the config, whose posts have not been set aside."""
    rows = db.execute(
        """SELECT DISTINCT channel FROM publish_log
           WHERE state IN ('scheduled', 'sending', 'uncertain') AND channel <> ALL(%s::text[])""",
        [list(settings.channels)],
    )
    return [row.channel for row in rows]


def set_aside(db: Db, name: str) -> None:
    """The caller holds the channel's lock."""
    for post in select_posts(db, "channel = %s AND state IN ('scheduled', 'uncertain')", [name]):
        move(db, post, state="needs_person", left_as=post.state, error=f'channel "{name}" is no longer in the config')


def carry_on(db: Db, names: Collection[str]) -> None:
    """These channels are in the config. Their posts go back as they were, with the times that editors chose."""
    rows = db.execute(
        "SELECT id FROM publish_log WHERE left_as IS NOT NULL AND channel = ANY(%s::text[]) ORDER BY id", [list(names)]
    )
    for row in rows.fetchall():
        db.execute("UPDATE publish_log SET state = left_as, error = NULL WHERE id = %s AND left_as IS NOT NULL", row)


def keep_alerts(db: Db) -> None:
    """One for each channel, for as long as it has posts that are set aside."""
    causes = []
    query = "SELECT channel, count(*) AS posts FROM publish_log WHERE left_as IS NOT NULL GROUP BY channel"
    for name, posts in db.execute(query).fetchall():
        causes.append(f"left {name}")
        message = (
            f'Channel "{name}" is no longer in the config, and has {count(posts, "unfinished post")}. '
            f"Put it back and it carries on.\nIf it has another name now: newsposts rename channel {name} NEW\n"
            f"To give a post up: newsposts resolve ITEM {name} --drop --as EDITOR"
        )
        raise_alert(db, causes[-1], message)
    db.execute(
        """UPDATE alerts SET cleared_at = now()
           WHERE cleared_at IS NULL AND NOT notice AND cause ^@ 'left ' AND cause <> ALL(%s::text[])""",
        [causes],
    )


def retry_requests(db: Db, name: str, left_at: datetime) -> None:
    """The corrections and retractions that were given up while the channel was away."""
    db.execute(
        """UPDATE post_requests SET state = 'waiting', tries = 0, retry_at = NULL, error = NULL
           WHERE id IN (SELECT q.id FROM latest_requests q JOIN publish_log p ON p.id = q.post_id
                        WHERE p.channel = %s AND q.state = 'failed' AND q.changed_at >= %s)""",
        [name, left_at],
    )
