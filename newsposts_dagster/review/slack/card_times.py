"""Keeps the times on cards true. One post can move a whole queue, so the soonest come first, and at a bounded rate."""

from datetime import timedelta

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.view import PostStatus, Review, load_reviews
from newsposts_dagster.store import reviews

PER_MINUTE = 15  # of the 50 updates that Slack allows, which leaves the rest for decisions and posts
EXACT_WITHIN = timedelta(hours=1)
LEEWAY = 0.05  # of the wait beyond that, by which a time that is shown as "about" may be wrong
OPEN_CARDS_EVERY = timedelta(minutes=2)
OPEN_CARDS_PER_PASS = 3  # each check plans its channels' whole queues

# The card's time is wrong, or it has none and the post no longer has a reason to wait.
_MOVED = """
SELECT r.revision_id FROM publish_log p
JOIN reviews r ON r.item_hash = p.item_hash AND r.closed_as = 'decided' AND r.card = 'sent'
              AND r.card_version <= r.card_version_shown
CROSS JOIN LATERAL (SELECT (r.card_due ->> p.channel)::timestamptz AS shown) AS card
WHERE p.state = 'scheduled' AND greatest(p.due_at, shown) > now() AND CASE
    WHEN shown IS NULL THEN (SELECT error IS NULL FROM posts WHERE id = p.id)
    ELSE date_trunc('minute', p.due_at) <> date_trunc('minute', shown)
     AND greatest(p.due_at - shown, shown - p.due_at) > (least(p.due_at, shown) - now() - %(exact)s) * %(leeway)s END
GROUP BY r.revision_id ORDER BY min(least(p.due_at, shown)) LIMIT %(most)s
"""


def shows_time(post: PostStatus) -> bool:
    """A post that has a reason to wait shows that instead."""
    return post.state == "scheduled" and not post.error


def when(post: PostStatus, settings: ReviewSettings) -> str:
    rough = not post.chosen and post.due_at > now() + EXACT_WITHIN
    return f"{'about ' if rough else ''}{settings.local(post.due_at)}"


def record_times(db: Db, review: Review, timing: dict[str, str]) -> None:
    """Remember the times that the card has just been given."""
    due = {post.channel: post.due_at.isoformat() for post in review.posts if shows_time(post)}
    reviews.record_card_times(db, review.revision_id, due if review.closed_as == "decided" else {}, timing)


def outdate_moved_times(db: Db, settings: ReviewSettings) -> None:
    """Mark for an update the cards whose times pacing has moved."""
    room = PER_MINUTE - db.one(int, "SELECT count(*) FROM reviews WHERE card_retimed_at > now() - interval '1 minute'")
    if room <= 0:
        return
    moved = db.all(int, _MOVED, {"exact": EXACT_WITHIN, "leeway": LEEWAY, "most": room})
    # An open card says when its posts would go out, which each approval of another story can change.
    shown = reviews.claim_timing_checks(db, OPEN_CARDS_EVERY, min(room - len(moved), OPEN_CARDS_PER_PASS))
    for review in load_reviews(db, list(shown)) if shown else ():
        if review.timing(db, settings) != shown[review.revision_id]:
            moved.append(review.revision_id)
    if moved:
        reviews.outdate_card_times(db, moved)
