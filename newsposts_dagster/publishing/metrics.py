"""Collects engagement, often while a post is new and then less and less."""

from datetime import timedelta
from functools import partial

from newsposts_dagster.channels.base import Channel, Session
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db, Store
from newsposts_dagster.publishing.concurrency import in_parallel
from newsposts_dagster.publishing.read_back import ReadBack, read_back, read_channel
from newsposts_dagster.store.post_reads import least_recently_read
from newsposts_dagster.store.posts import Post

AGES = [timedelta(hours=hours) for hours in (1, 6, 24, 3 * 24, 7 * 24, 30 * 24)]
LAST_CHANCE = AGES[-1] + timedelta(days=2)
POSTS_PER_RUN = 50  # for each channel; reads share the account's rate limit with sending
FIGURES = ("likes", "reposts", "replies", "quotes", "views", "clicks")


def collects(channel: Channel) -> bool:
    return not channel.cannot_read and (not channel.reads_cost_money if channel.metrics is None else channel.metrics)


def _due(db: Db, name: str) -> list[Post]:
    """Those that have passed one of the ages since they were last read. Missed readings are not made up."""
    where = """p.channel = %s AND p.part = 0 AND p.state = 'published' AND p.published_at > now() - %s
               AND (r.tried_at IS NULL OR r.tried_at < now() - interval '1 hour')
               AND width_bucket(now() - p.published_at, %s::interval[])
                   > coalesce(width_bucket(r.read_at - p.published_at, %s::interval[]), 0)"""
    return least_recently_read(db, "metrics", POSTS_PER_RUN, where, name, LAST_CHANCE, AGES, AGES)


def channels_to_measure(db: Db, settings: ChannelSettings) -> list[str]:
    return [name for name, channel in settings.channels.items() if collects(channel) and _due(db, name)]


def collect_metrics(store: Store, settings: ChannelSettings) -> dict[str, ReadBack]:
    with store.connect() as db:
        names = channels_to_measure(db, settings)
    return in_parallel(partial(_collect, store, settings), names)


def _collect(store: Store, settings: ChannelSettings, name: str) -> ReadBack:
    channel = settings.channels[name]

    def read(session: Session, reading: ReadBack) -> None:
        for post, live in read_back(session, channel, _due(session.db, name), "metrics", reading):
            if live and live.engagement:
                session.db.execute(
                    f"INSERT INTO post_metrics (post_id, {', '.join(FIGURES)}) VALUES (%s{', %s' * len(FIGURES)})",
                    [post.id, *map(live.engagement.get, FIGURES)],
                )

    return read_channel(store, name, channel, read)
