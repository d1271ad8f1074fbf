"""Posts as the schedule and a story's page show them."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from newsposts_dagster.doors.desk.pages import Visit
from newsposts_dagster.doors.desk.templating import web_link
from newsposts_dagster.reports.schedule import AttemptEvent, LatestText, PostDetails, latest_events, latest_texts
from newsposts_dagster.store.needs import Need, load_needs
from newsposts_dagster.store.revisions import load_revisions

EPOCH = datetime.fromtimestamp(0, UTC)
MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class ShownPost:
    row: PostDetails
    link: str | None
    evidence: list[AttemptEvent]
    latest: LatestText
    need: Need
    remarks: list[str]  # the verifier's, on the latest text

    @property
    def seen(self) -> int:
        """For its forms to send back. `seen_at` reads it."""
        return (self.row.as_of - EPOCH) // MICROSECOND


def seen_at(visit: Visit) -> datetime | None:
    return None if (seen := visit.number("seen")) is None else EPOCH + seen * MICROSECOND


def shown_posts(visit: Visit, rows: list[PostDetails]) -> list[ShownPost]:
    latest = latest_texts(visit.db, [row.id for row in rows])
    ids = list({text.revision_id for text in latest.values()})
    needs, revisions = load_needs(visit.db, ids), load_revisions(visit.db, ids)
    return [
        ShownPost(
            row,
            _link(visit, row),
            _evidence(visit, row),
            text,
            needs[text.revision_id].on([row.channel]),
            revisions[text.revision_id].drafts[row.channel].verifier_remarks,
        )
        for row in rows
        for text in [latest[row.id]]
    ]


def _link(visit: Visit, row: PostDetails) -> str | None:
    if row.state == "retracted":
        return None
    if (row.url or "").startswith("file:"):
        return f"{visit.root}/outbox/{quote(row.channel)}/#{quote(row.platform_post_id or '')}"
    return web_link(row.url)


def _evidence(visit: Visit, row: PostDetails) -> list[AttemptEvent]:
    return latest_events(visit.db, row.id) if row.state in ("needs_person", "failed", "uncertain") else []
