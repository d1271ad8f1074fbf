"""Posts as the schedule and a story's page show them."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from newsposts_dagster.actions.correct import OVER
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.doors.desk.pages import Visit
from newsposts_dagster.doors.desk.parts_form import Parts
from newsposts_dagster.doors.desk.templating import web_link
from newsposts_dagster.reports.schedule import AttemptEvent, LatestText, PostDetails, latest_events, latest_texts
from newsposts_dagster.reports.story import still_stored
from newsposts_dagster.store.needs import Need, load_needs
from newsposts_dagster.store.replies import Reply
from newsposts_dagster.store.revisions import load_revisions

EPOCH = datetime.fromtimestamp(0, UTC)
MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class ShownPost:
    row: PostDetails
    links: list[str | None]  # of the post and each reply
    evidence: list[AttemptEvent]  # on the stuck reply, or else on the post
    latest: LatestText
    need: Need
    draft: Draft  # with the latest text
    parts: Parts  # what a correction starts from
    stored_images: set[str]  # the digests that have not been pruned

    @property
    def has_left(self) -> bool:
        return _has_left(self.row)

    @property
    def is_pending(self) -> bool:
        """Whether a correction has yet to reach one of its parts."""
        texts = zip(self.row.replies, self.draft.replies, strict=False)
        is_behind = any(reply.text != text and reply.state not in OVER for reply, text in texts)
        return is_behind or not self.latest.applied

    @property
    def stuck(self) -> PostDetails | Reply | None:
        """The part that needs a person."""
        return self.row if self.row.state in ("needs_person", "failed") else self.row.stuck_reply

    @property
    def unsent_replies(self) -> bool:
        return any(
            reply.state in ("scheduled", "failed", "needs_person") and not _has_left(reply)
            for reply in self.row.replies
        )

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
    drafts = {row.id: revisions[latest[row.id].revision_id].drafts[row.channel] for row in rows}
    stored = still_stored(visit.db, [image.digest for draft in drafts.values() for image in draft.images])
    return [
        ShownPost(
            row,
            [_link(visit, row.channel, row), *(_link(visit, row.channel, reply) for reply in row.replies)],
            _evidence(visit, row),
            latest[row.id],
            needs[latest[row.id].revision_id].on([row.channel]),
            drafts[row.id],
            Parts.of(drafts[row.id], visit.config.channels.get(row.channel), words_only=_has_left(row)),
            stored,
        )
        for row in rows
    ]


def _has_left(part: PostDetails | Reply) -> bool:
    return bool(part.doubted or part.platform_post_id or part.state == "sending")


def _link(visit: Visit, channel: str, part: PostDetails | Reply) -> str | None:
    if part.state == "retracted":
        return None
    if (part.url or "").startswith("file:"):
        return f"{visit.root}/outbox/{quote(channel)}/#{quote(part.platform_post_id or '')}"
    return web_link(part.url)


def _evidence(visit: Visit, row: PostDetails) -> list[AttemptEvent]:
    if (reply := row.stuck_reply) and reply.id:
        return latest_events(visit.db, reply.id)
    return latest_events(visit.db, row.id) if row.state in ("needs_person", "failed", "uncertain") else []
