"""A lapse publishes an unanswered draft, labelled as unreviewed, on channels that opt in.

It is the one exception to "silence means no". `sql/017_provenance.sql` refuses a lapse that breaks its conditions.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.review.settings import ReviewSettings


@dataclass(frozen=True)
class Lapse:
    channels: list[str]
    grace: timedelta
    at: datetime


@dataclass(frozen=True)
class Silence:
    """The facts that decide whether an open review may lapse."""

    revision_id: int
    untouched: list[str]  # the channels that `may_lapse` allows
    tried_by: list[str]  # an editor's attempt counts even if it was refused, as a late ❌ or too long an edit is
    fresh_from: datetime
    certain: bool  # the deadline has passed, and no rejection can be waiting in Slack
    deadline: datetime | None  # this and the rest are None until the editors are asked
    promised: list[str] | None  # the channels on which the editors were told that it would lapse
    max_age: timedelta | None

    def lapse(self, settings: ReviewSettings) -> Lapse | None:
        """What is published if nobody answers. A channel must opt in both when editors are asked, and now."""
        graces = {
            name: channel.grace
            for name, channel in settings.channels.items()
            if channel.on_timeout == "publish_labelled"
            and name in self.untouched
            and (self.deadline is None or name in (self.promised or ()))
        }
        if not graces or any({editor.name, editor.slack} & set(self.tried_by) for editor in settings.editors):
            return None
        grace = max(graces.values())
        at = self.deadline or settings.deadline(grace)
        stale_at = self.fresh_from + min(settings.max_age, self.max_age or settings.max_age)
        return Lapse(sorted(graces), grace, at) if max(at, now()) <= stale_at else None


def silences(db: Db, revision_ids: Collection[int]) -> dict[int, Silence]:
    rows = db.all(
        Silence,
        """SELECT v.revision_id, silence_is_certain(v.revision_id) AS certain,
                  CASE WHEN needs_approver(v.revision_id) THEN '{}' ELSE may_lapse(v.revision_id) END AS untouched,
                  ARRAY(SELECT DISTINCT who FROM refusals WHERE item_hash = v.item_hash) AS tried_by,
                  i.fresh_from, v.deadline, t.lapse_on AS promised, t.max_age
           FROM reviews v JOIN items i ON i.item_hash = v.item_hash
           LEFT JOIN review_terms t ON t.revision_id = v.revision_id
           WHERE v.revision_id = ANY(%s::bigint[]) AND v.closed_at IS NULL AND v.card <> 'refused'""",
        [list(revision_ids)],
    )
    return {row.revision_id: row for row in rows}
