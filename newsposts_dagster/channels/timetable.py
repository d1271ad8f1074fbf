"""A channel's timetable, from the ledger. The dispatcher sends by it, and review tells editors what it holds."""

from datetime import datetime, timedelta
from typing import Any

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.rules.pacing import Timetable, Wish

LOOK_BACK = timedelta(hours=26)  # the longest day, and a little more
NO_SLOT = "no slot before the story expires"


def wish_of(post: Any, settings: ChannelSettings) -> Wish:
    """`post` is a row of the ledger. A resend despite doubt waits until the first request can no longer land."""
    settled = post.doubted and post.attempt_deadline and post.attempt_deadline + settings.channels[post.channel].settle
    not_before = max(filter(None, (post.retry_at, settled)), default=None)
    return Wish(post.wanted_at, post.fresh_from + settings.max_age, post.chosen, post.attempt == 0, not_before)


def sent_so_far(db: Db, settings: ChannelSettings, name: str) -> Timetable:
    """Holding the posts that are, or may be, live."""
    channel, sent = settings.channels[name], []
    if channel.looks_back:
        sent = db.execute(
            """SELECT sent_at FROM publish_log
               WHERE channel = %s AND sent_at > now() - %s
                 AND (doubted OR state = 'sending' OR platform_post_id IS NOT NULL)
               ORDER BY sent_at DESC LIMIT %s""",
            [name, max(LOOK_BACK, channel.min_gap), max(channel.max_per_day or 0, len(channel.slots), 1)],
        ).fetchall()
    return Timetable(channel, settings.zone, now(), [row.sent_at for row in reversed(sent)])


def opening_before(db: Db, settings: ChannelSettings, name: str, expires_at: datetime) -> datetime | None:
    """When a post that was approved now would go out, unless its story will have expired by then."""
    if name not in settings.channels:
        return now()  # the dispatcher hands the posts of a removed channel to a person
    table = sent_so_far(db, settings, name)
    if settings.channels[name].looks_back:
        waiting = db.execute("SELECT * FROM publish_log WHERE channel = %s AND state = 'scheduled' ORDER BY id", [name])
        table.book([wish_of(post, settings) for post in waiting])
    time = table.time_for(Wish(table.at, expires_at))
    return time if time <= expires_at else None
