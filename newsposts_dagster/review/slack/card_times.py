"""Keeps the times on cards true. One post can move a whole queue, so the soonest come first, and at a bounded rate."""

from datetime import timedelta
from typing import Any

from psycopg.types.json import Jsonb

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.view import Review, load_reviews

PER_MINUTE = 15  # of the 50 updates that Slack allows, which leaves the rest for decisions and posts
EXACT_WITHIN = timedelta(hours=1)
LEEWAY = 0.05  # of the wait beyond that, by which a time that is shown as "about" may be out
OPEN_CARDS_EVERY = timedelta(minutes=2)
OPEN_CARDS_PER_PASS = 3  # each one books its channels' whole queues

# The card's time is out, or it has none and the post no longer has a reason to wait.
_MOVED = """
SELECT r.revision_id FROM publish_log p
JOIN reviews r ON r.item_hash = p.item_hash AND r.closed_as = 'decided' AND r.card = 'sent' AND r.news <= r.news_shown
CROSS JOIN LATERAL (SELECT (r.card_due ->> p.channel)::timestamptz AS shown) AS card
WHERE p.state = 'scheduled' AND greatest(p.due_at, shown) > now() AND CASE
    WHEN shown IS NULL THEN (SELECT error IS NULL FROM posts WHERE id = p.id)
    ELSE date_trunc('minute', p.due_at) <> date_trunc('minute', shown)
     AND greatest(p.due_at - shown, shown - p.due_at) > (least(p.due_at, shown) - now() - %(exact)s) * %(leeway)s END
GROUP BY r.revision_id ORDER BY min(least(p.due_at, shown)) LIMIT %(most)s
"""


def shows_time(post: Any) -> bool:
    """A post that has a reason to wait shows that instead."""
    return bool(post.state == "scheduled" and not post.error)


def when(post: Any, settings: ReviewSettings) -> str:
    rough = not post.chosen and post.due_at > now() + EXACT_WITHIN
    return f"{'about ' if rough else ''}{settings.local(post.due_at)}"


def record_times(db: Db, review: Review, timing: dict[str, str]) -> None:
    """Those that the card has just been given."""
    due = {post.channel: post.due_at.isoformat() for post in review.posts if shows_time(post)}
    db.execute(
        "UPDATE reviews SET card_due = %s, card_timing = %s, card_timed_at = now() WHERE revision_id = %s",
        [Jsonb(due if review.closed_as == "decided" else {}), Jsonb(timing), review.revision_id],
    )


def notice_moved_times(db: Db, settings: ReviewSettings) -> None:
    """Give news to the cards whose time pacing has moved."""
    room = PER_MINUTE - scalar(db, "SELECT count(*) FROM reviews WHERE card_retimed_at > now() - interval '1 minute'")
    if room <= 0:
        return
    moved = [row.revision_id for row in db.execute(_MOVED, {"exact": EXACT_WITHIN, "leeway": LEEWAY, "most": room})]
    moved += _moved_openings(db, settings, min(room - len(moved), OPEN_CARDS_PER_PASS))
    if moved:
        db.execute(
            """UPDATE reviews SET news = news + 1, card_retimed_at = now() WHERE revision_id IN (
                   SELECT revision_id FROM reviews WHERE revision_id = ANY(%s) FOR NO KEY UPDATE SKIP LOCKED)""",
            [moved],
        )


def _moved_openings(db: Db, settings: ReviewSettings, most: int) -> list[int]:
    """An open card says when its posts would go out, which each approval of another story can change."""
    rows = db.execute(
        """UPDATE reviews SET card_timed_at = now() WHERE revision_id = ANY (ARRAY(
               SELECT revision_id FROM reviews
               WHERE closed_at IS NULL AND card = 'sent' AND coalesce(card_timed_at, card_tried_at) < now() - %s
               ORDER BY card_timed_at NULLS FIRST LIMIT %s FOR NO KEY UPDATE SKIP LOCKED))
           RETURNING revision_id, card_timing""",
        [OPEN_CARDS_EVERY, most],
    )
    shown = dict(rows.fetchall())
    reviews = load_reviews(db, list(shown)) if shown else []
    return [review.revision_id for review in reviews if review.timing(db, settings) != shown[review.revision_id]]
