"""Collects engagement, often while a post is new and then less and less."""

from datetime import timedelta
from functools import partial

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db, Store
from newsposts_dagster.core.text import explain
from newsposts_dagster.publishing.read_back import ReadBack, read_back, visiting
from newsposts_dagster.publishing.threads import side_by_side
from newsposts_dagster.store.posts import Post, select_posts

AGES = [timedelta(hours=hours) for hours in (1, 6, 24, 3 * 24, 7 * 24, 30 * 24)]
LAST_CHANCE = AGES[-1] + timedelta(days=2)
POSTS_PER_RUN = 50  # for each channel; reads share the account's rate limit with sending
FIGURES = ("likes", "reposts", "replies", "quotes", "views", "clicks")


def collects(channel: Channel) -> bool:
    return not channel.cannot_read and (not channel.reads_cost_money if channel.metrics is None else channel.metrics)


def _due(db: Db, name: str) -> list[Post]:
    """Those that have passed one of the ages since they were last read. Missed readings are not made up."""
    return select_posts(
        db,
        """id = ANY(ARRAY(
               SELECT p.id FROM publish_log p LEFT JOIN post_reads r ON r.post_id = p.id AND r.purpose = 'metrics'
               WHERE p.channel = %s AND p.state = 'published' AND p.published_at > now() - %s
                 AND (r.tried_at IS NULL OR r.tried_at < now() - interval '1 hour')
                 AND width_bucket(now() - p.published_at, %s::interval[])
                     > coalesce(width_bucket(r.read_at - p.published_at, %s::interval[]), 0)
               ORDER BY r.tried_at NULLS FIRST, p.id DESC LIMIT %s))
           ORDER BY id DESC""",
        [name, LAST_CHANCE, AGES, AGES, POSTS_PER_RUN],
    )


def channels_to_measure(db: Db, settings: ChannelSettings) -> list[str]:
    return [name for name, channel in settings.channels.items() if collects(channel) and _due(db, name)]


def collect_metrics(store: Store, settings: ChannelSettings) -> dict[str, ReadBack]:
    with store.connect() as db:
        names = channels_to_measure(db, settings)
    return side_by_side(partial(_collect, store, settings), names)


def _collect(store: Store, settings: ChannelSettings, name: str) -> ReadBack:
    channel, reading = settings.channels[name], ReadBack()
    try:
        with visiting(store, name, channel) as session:
            for post, live in read_back(session, channel, _due(session.db, name), "metrics", reading):
                if live and live.engagement:
                    session.db.execute(
                        f"INSERT INTO post_metrics (post_id, {', '.join(FIGURES)}) VALUES (%s{', %s' * len(FIGURES)})",
                        [post.id, *map(live.engagement.get, FIGURES)],
                    )
    except Blocked as blocked:
        reading.problem = explain(blocked)
    return reading
