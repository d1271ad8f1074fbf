"""Whether a newsroom needs attention now, in one query, so that an idle one costs a sensor next to nothing."""

from typing import NamedTuple

from newsposts_dagster.core.database import Db


class Pending(NamedTuple):
    latest_decision: int
    posts: bool  # a post, correction or retraction is on its way
    reviews: bool  # one has yet to be asked about, or is overdue
    messages: bool  # a Slack card or a note is to be sent or updated
    cards: bool  # a reaction may come


def pending_work(db: Db) -> Pending:
    """What this leaves out is still done, when the newsroom next has its turn."""
    return db.one(
        Pending,
        """SELECT (SELECT coalesce(max(id), 0) FROM decisions) AS latest_decision,
                  EXISTS (SELECT FROM post_parts WHERE state IN ('scheduled', 'sending', 'uncertain'))
                  OR EXISTS (SELECT FROM post_requests WHERE state IN ('waiting', 'verifying')) AS posts,
                  EXISTS (SELECT FROM reviews WHERE closed_at IS NULL AND (asked_at IS NULL OR deadline < now()))
                      AS reviews,
                  EXISTS (SELECT FROM reviews WHERE card = 'sent' AND card_version > card_version_shown)
                  OR EXISTS (SELECT FROM messages WHERE state = 'unsent' AND kind = 'note') AS messages,
                  EXISTS (SELECT FROM reviews WHERE closed_at IS NULL AND card = 'sent') AS cards""",
    )
