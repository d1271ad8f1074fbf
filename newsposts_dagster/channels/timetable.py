"""A channel's timetable, from the ledger. The dispatcher sends by it, and review tells editors what it holds."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import Any

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.rules.pacing import CHOSEN_TIME_HOLDS, HORIZON, Timetable, Wish

LOOK_BACK = timedelta(hours=26)  # the longest day, and a little more
NO_SLOT = "no slot before the story expires"


def is_paused(db: Db, name: str) -> bool:
    return bool(
        scalar(db, "SELECT paused OR EXISTS (SELECT FROM channels WHERE name = %s AND paused) FROM install", [name])
    )


def _wish_of(post: Any, settings: ChannelSettings) -> Wish:
    """`post` is a row of the ledger. A resend despite doubt waits until the first request can no longer land."""
    settled = post.doubted and post.attempt_deadline and post.attempt_deadline + settings.channels[post.channel].settle
    not_before = max(filter(None, (post.retry_at, settled)), default=None)
    return Wish(post.wanted_at, post.fresh_from + settings.max_age, post.chosen, post.attempt == 0, not_before)


def earlier_channels(settings: ChannelSettings, name: str) -> list[str]:
    """Those from which this channel's days may be counted, the shortest delay first."""
    channel = settings.channels[name]
    earlier = [other for other, each in settings.channels.items() if channel.counts_days and each.delay < channel.delay]
    return sorted(earlier, key=lambda other: settings.channels[other].delay)


def _day_zero(settings: ChannelSettings, times: Iterable[tuple[str, datetime]]) -> date | None:
    """By an item's post on the channel with the shortest delay, so that its other posts keep their distance from it."""
    delay, time = min(((settings.channels[name].delay, time) for name, time in times), default=(None, None))
    return None if delay is None or time is None else time.astimezone(settings.zone).date() - timedelta(delay.days)


def wishes_of(db: Db, settings: ChannelSettings, name: str, posts: Sequence[Any]) -> list[Wish]:
    """For these rows of one channel. Channels are independent, so none counts its days from one that is stopped."""
    items, times = [post.item_hash for post in posts], dict[str, list[tuple[str, datetime]]]()
    if earlier := earlier_channels(settings, name):
        for row in db.execute(_EARLIER_POSTS, [items, earlier]):
            times.setdefault(row.item_hash, []).append((row.channel, row.time))
    clips = db.execute("SELECT item_hash, batch, place FROM clips WHERE item_hash = ANY(%s::text[])", [items])
    places = {clip.item_hash: {"batch": clip.batch, "place": clip.place} for clip in clips}
    return [
        replace(_wish_of(post, settings), day_zero=_day_zero(settings, times.get(item, ())), **places.get(item, {}))
        for post, item in zip(posts, items, strict=True)
    ]


_EARLIER_POSTS = """
SELECT item_hash, channel, CASE state WHEN 'scheduled' THEN due_at ELSE coalesce(sent_at, due_at) END AS time
FROM publish_log p LEFT JOIN channels c ON c.name = p.channel
WHERE item_hash = ANY(%s::text[]) AND channel = ANY(%s::text[]) AND state NOT IN ('expired', 'dropped')
  AND (state <> 'scheduled' OR (c.paused OR c.held IS NOT NULL) IS NOT TRUE)
"""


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


def openings(
    db: Db, settings: ChannelSettings, item_hash: str, names: Collection[str], expires_at: datetime
) -> dict[str, datetime | None]:
    """When each of an item's posts would go out if they were approved now, unless its story will have expired."""
    # The dispatcher hands the posts of a removed channel to a person.
    times: dict[str, datetime | None] = {name: now() for name in names if name not in settings.channels}
    for name in sorted(settings.channels.keys() & set(names), key=lambda name: settings.channels[name].delay):
        given = scalar(db, "SELECT given_time(%s, %s)", [item_hash, name])
        if given and given >= now() - CHOSEN_TIME_HOLDS:
            times[name] = given
        else:
            earlier = [(other, time) for other in earlier_channels(settings, name) if (time := times.get(other))]
            times[name] = _opening(db, settings, name, expires_at, _day_zero(settings, earlier))
    return times


def without_opening(
    db: Db, settings: ChannelSettings, item_hash: str, names: Collection[str], expires_at: datetime
) -> list[str]:
    """The channels on which the story would expire first."""
    if expires_at > now() + HORIZON:  # so approving a long batch does not book the whole timetable for each clip
        return []
    return sorted(name for name, time in openings(db, settings, item_hash, names, expires_at).items() if time is None)


def _opening(
    db: Db, settings: ChannelSettings, name: str, expires_at: datetime, day_zero: date | None
) -> datetime | None:
    table = sent_so_far(db, settings, name)
    if settings.channels[name].looks_back:
        waiting = db.execute("SELECT * FROM publish_log WHERE channel = %s AND state = 'scheduled' ORDER BY id", [name])
        table.book(wishes_of(db, settings, name, waiting.fetchall()))
    time = table.time_for(Wish(table.at, expires_at, day_zero=day_zero))
    return time if time <= expires_at else None
