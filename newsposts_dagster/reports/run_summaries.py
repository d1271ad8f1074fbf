"""What a run did, as its asset's summary gives it."""

from collections import Counter

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import count


def past_hour_summary(db: Db, partition: str) -> str:
    if db.one(bool, "SELECT EXISTS (SELECT FROM run_logs WHERE partition_key = %s AND live)", [partition]):
        return "This hour has passed, so nothing was fetched; its entries are those stored at the time."
    return "This hour was never polled, and sources cannot be asked about the past."


def claimed_summary(by_status: Counter[str]) -> str:
    words = {"baseline": "there before their source's first poll", "stale": "older than max_age"}
    kinds = ", ".join(f"{number:,} {words.get(status, status)}" for status, number in by_status.most_common())
    return f"Claimed {count(by_status.total(), 'story', 'stories')}: {kinds}." if by_status else "No new stories."


def reviews_asked(db: Db, run_id: str) -> int:
    """How many of this run's drafts have gone to the editors."""
    query = """SELECT count(*) FROM revisions r JOIN reviews v ON v.revision_id = r.id
               WHERE r.run_id = %s AND asked_at IS NOT NULL"""
    return db.one(int, query, [run_id])


def latest_decision_id(db: Db) -> int:
    return db.one(int, "SELECT coalesce(max(id), 0) FROM decisions")


def decisions_since(db: Db, decision_id: int) -> tuple[int, str]:
    """Their number, and a summary."""
    query = "SELECT verdict, count(*) FROM decisions WHERE id > %s GROUP BY 1 ORDER BY 1"
    verdicts = dict(db.all(tuple[str, int], query, [decision_id]))
    total = sum(verdicts.values())
    listed = ", ".join(f"{number} {verdict.replace('_', ' ')}" for verdict, number in verdicts.items())
    return total, f"Recorded {count(total, 'decision')}: {listed}." if total else ""


def channel_summary(db: Db, channel: str, published: int) -> str:
    """What a run published on a channel, and the posts that have not gone out, by state and reason."""
    query = """SELECT count(*), state, min(error) FROM posts WHERE channel = %s AND unfinished(state)
               GROUP BY state ORDER BY state"""
    parts = [f"published {count(published, 'post')}"] if published else []
    for posts, state, error in db.all(tuple[int, str, str | None], query, [channel]):
        parts.append(f"{posts} {state} ({error})" if error else f"{posts} {state}")
    return f"{channel}: {'; '.join(parts)}." if parts else ""


def waiting_posts(db: Db) -> dict[str, str]:
    """For each channel with posts that have not gone out, a hash that changes with them and with what holds them."""
    query = """SELECT channel, left(md5(concat(waiting, (SELECT (paused, held) FROM channels WHERE name = channel),
                                              (SELECT paused FROM install), database_held())), 12)
               FROM (SELECT channel, count(*), max(changed_at), min(due_at) FROM publish_log
                     WHERE unfinished(state) GROUP BY channel) AS waiting"""
    return dict(db.all(tuple[str, str], query))
