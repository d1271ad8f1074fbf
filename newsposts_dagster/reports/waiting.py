"""How much waits for a person."""

from typing import NamedTuple

from newsposts_dagster.core.database import Db


class Waiting(NamedTuple):
    drafts: int
    for_senior: int  # of those drafts
    posts: int  # that have failed, are in doubt, or are held for a change at their source


def count_waiting(db: Db) -> Waiting:
    return db.one(
        Waiting,
        """SELECT count(*) AS drafts, count(*) FILTER (WHERE needed_role(revision_id, NULL) = 'senior') AS for_senior,
                  (SELECT count(*) FROM post_parts WHERE state IN ('needs_person', 'failed'))
                      + (SELECT count(*) FROM held_for_source) AS posts
           FROM reviews WHERE closed_at IS NULL AND (deadline IS NULL OR deadline >= now())""",
    )
