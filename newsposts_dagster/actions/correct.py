"""What an editor can do to an approved post, from any door: correct, retract or reschedule it.

The database applies a request at once to a post that has not left. The dispatcher carries out the others.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from psycopg.rows import class_row

from newsposts_dagster.actions.access import Actor, acting, log_refusal
from newsposts_dagster.channels.private_accounts import is_same
from newsposts_dagster.content.draft import edited_draft
from newsposts_dagster.content.provenance import article_in
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.core.text import one_line
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.store.accounts import with_stand_ins
from newsposts_dagster.store.revisions import add_revision, load_revision

SOON = "with the next run, or at once under up"
REMOVED = "the channel is no longer in the config"


@dataclass(frozen=True)
class Receipt:
    """What to tell the editor about one post."""

    channel: str
    message: str
    remarks: tuple[str, ...] = ()
    refused: bool = False


@dataclass(frozen=True)
class LatestText:
    """What a post is meant to say: its newest correction, even one that the platform has yet to take."""

    post_id: int
    revision_id: int
    text: str
    corrected_by: str | None
    applied: bool


class CorrectedMeanwhile(Refused):
    """The editor started from an older text, and would have undone `latest` unseen."""

    def __init__(self, name: str, latest: LatestText) -> None:
        changed = f"was corrected by {latest.corrected_by}" if latest.corrected_by else "has another text"
        super().__init__(f"post {name} {changed}, and this correction did not start from that")
        self.latest = latest


def latest_texts(db: Db, post_ids: Collection[int]) -> dict[int, LatestText]:
    rows = db.cursor(row_factory=class_row(LatestText)).execute(
        """SELECT p.id AS post_id, r.id AS revision_id, r.content -> p.channel ->> 'text' AS text,
                  CASE WHEN r.origin = 'correction' THEN r.editor END AS corrected_by, r.id = p.revision_id AS applied
           FROM publish_log p JOIN revisions r ON r.id = greatest(p.revision_id, (
               SELECT max(d.revision_id) FROM post_requests q JOIN decisions d ON d.id = q.decision_id
               WHERE q.post_id = p.id AND q.state IN ('waiting', 'failed')))
           WHERE p.id = ANY(%s::bigint[])""",
        [list(post_ids)],
    )
    return {row.post_id: row for row in rows}


def correct(
    db: Db, settings: ReviewSettings, actor: Actor, item_hash: str, channel: str, text: str, seen: int | None = None
) -> Receipt:
    """A new revision of one post, with this editor's decision.

    `seen` is the revision that they started from. Without it they are taken to know the approved text and their own
    corrections, but nobody else's.
    """
    settings = with_stand_ins(db, settings)
    with acting(db, settings, actor, "correct", item_hash) as access:
        [post] = _posts(db, item_hash, channel)
        if post.state in ("expired", "dropped", "retracted") or post.retraction:
            state = "being retracted" if post.retraction in ("waiting", "failed") else post.state
            again = (
                f"; to post it, run newsposts review reopen {item_hash[:8]}" if state in ("expired", "dropped") else ""
            )
            raise Refused(f"post {post.name} is {state}, so there is nothing to correct{again}")
        if channel not in settings.channels:
            raise Refused(f"post {post.name} cannot be corrected: {REMOVED}; put it back first")
        cannot = settings.channels[channel].cannot_correct
        if cannot and post.may_be_live:
            instead = f"To take it down: newsposts retract {post.name} --as EDITOR"
            if settings.channels[channel].cannot_retract:
                instead = f"Mend it by hand{_where(post)}"
            raise Refused(f"post {post.name} cannot be corrected: {cannot}. {instead}")
        latest = latest_texts(db, [post.id])[post.id]
        if not (latest.corrected_by in (None, access.editor) if seen is None else seen == latest.revision_id):
            raise CorrectedMeanwhile(post.name, latest)
        old = load_revision(db, latest.revision_id)
        was = old.drafts[channel]
        try:
            draft = edited_draft(settings.channels[channel], was, text, old.source_text)
        except Refused as error:
            raise Refused(f'the correction for "{channel}" was not saved: {error}') from None
        if not is_same(draft.destination, was.destination):
            raise Refused(f"post {post.name} was approved for {was.destination}, and the channel now names another")
        if post.may_be_live and len({each.slug for each in map(article_in, (was, draft)) if each}) > 1:
            raise Refused("a live article keeps its slug, since links to it would break")
        revision_id = add_revision(
            db,
            item_hash,
            {channel: draft},
            origin="correction",
            source_text=old.source_text,
            prompt_version=old.prompt_version,
            editor=access.editor,
        )
        decision_id = scalar(
            db,
            """INSERT INTO decisions (revision_id, item_hash, digest, verdict, editor, door, channels, note)
               SELECT id, item_hash, digest, 'approved', editor, %s, %s, 'a correction' FROM revisions WHERE id = %s
               RETURNING id""",
            [actor.door, [channel], revision_id],
        )
        # One that has been tried may have landed, so it is finished first.
        db.execute(
            """UPDATE post_requests SET state = 'withdrawn'
               WHERE post_id = %s AND kind = 'correct' AND state = 'waiting' AND tries = 0""",
            [post.id],
        )
        _request(db, post, "correct", _record(db, post, "correct", access.editor), decision_id)
    if post.platform_post_id:
        news = f"will be corrected {SOON}"
    elif post.doubted or post.state == "sending":
        news = "may be live already. " + (
            f"If so it stays as it is: {cannot}" if cannot else "If so, it will be corrected"
        )
    else:
        news = "is corrected, and has not gone out" + ("" if post.state == "scheduled" else "; see newsposts resolve")
    return Receipt(channel, f"Post {post.name} {news}.", tuple(draft.remarks))


def retract(
    db: Db, settings: ReviewSettings, actor: Actor, item_hash: str, channel: str | None = None
) -> list[Receipt]:
    """One post, or all of an item's. One that cannot be deleted is `refused`, and does not stop the others."""
    settings, receipts = with_stand_ins(db, settings), []
    with acting(db, settings, actor, "retract", item_hash) as access:
        for post in _posts(db, item_hash, channel):
            try:
                receipts.append(
                    Receipt(post.channel, f"Post {post.name} {_retract(db, settings, access.editor, post)}.")
                )
            except Refused as refusal:
                log_refusal(db, actor, "retract", item_hash, refusal)
                receipts.append(Receipt(post.channel, str(refusal), refused=True))
    return receipts


def _retract(db: Db, settings: ReviewSettings, editor: str, post: Any) -> str:
    if post.retraction == "waiting":
        return "is being retracted already"
    over = post.state == "retracted" or (post.state in ("expired", "dropped") and not post.may_be_live)
    if over and post.retraction != "failed":
        return f"is {post.state} already"
    cannot = settings.channels[post.channel].cannot_retract if post.channel in settings.channels else REMOVED
    if cannot and post.platform_post_id:
        raise Refused(f"post {post.name} cannot be retracted: {cannot}; delete it by hand{_where(post)}")
    db.execute(
        "UPDATE post_requests SET state = 'withdrawn' WHERE post_id = %s AND (kind = 'retract' OR state = 'waiting')",
        [post.id],
    )
    _request(db, post, "retract", _record(db, post, "retract", editor))
    if not post.may_be_live and post.state != "sending":
        return "is dropped, and will not go out"
    if post.platform_post_id and not post.doubted:
        return f"will be deleted {SOON}"
    if cannot:
        return f"will not be sent again. If it is live, delete it by hand: {cannot}"
    return "will not be sent again. Once its last request can no longer land, what is found of it will be deleted"


def reschedule(db: Db, settings: ReviewSettings, actor: Actor, item_hash: str, channel: str, time: datetime) -> Receipt:
    """A chosen time, which also waives the story's age."""
    with acting(db, settings, actor, "reschedule", item_hash) as access:
        [post] = _posts(db, item_hash, channel)
        if post.state != "scheduled":
            raise Refused(f"post {post.name} is {post.state}; only a scheduled post can be given another time")
        time = max(time, now())
        if post.doubted and channel in settings.channels:  # a resend waits for the first request
            time = max(time, post.attempt_deadline + settings.channels[channel].settle)
        action_id = _record(db, post, "reschedule", access.editor, f"to {settings.local(time)}")
        db.execute(
            """UPDATE publish_log SET wanted_at = %(time)s, due_at = %(time)s, fresh_from = %(time)s, chosen = true,
                                      retry_at = NULL, action_id = %(action)s
               WHERE id = %(id)s""",
            {"time": time, "action": action_id, "id": post.id},
        )
    return Receipt(channel, f"Post {post.name} is scheduled for {settings.local(time)}.")


def _posts(db: Db, item_hash: str, channel: str | None) -> list[Any]:
    posts = db.execute(
        """SELECT p.*, left(item_hash, 8) || ' ' || channel AS name,
                  doubted OR platform_post_id IS NOT NULL AS may_be_live,
                  (SELECT state FROM post_requests q WHERE post_id = p.id AND kind = 'retract' AND state <> 'withdrawn'
                   ORDER BY id DESC LIMIT 1) AS retraction
           FROM publish_log p WHERE item_hash = %s ORDER BY id FOR NO KEY UPDATE OF p""",
        [item_hash],
    ).fetchall()
    if not posts:
        raise Refused(f"{item_hash[:8]} has no approved post; for a draft, use newsposts review edit or reject")
    if wanted := [post for post in posts if channel in (None, post.channel)]:
        return wanted
    raise Refused(f'{item_hash[:8]} has no post on "{channel}"; {suggest(str(channel), [p.channel for p in posts])}')


def _where(post: Any) -> str:
    return f" at {one_line(post.url)}" if post.url else " on the platform"


def _record(db: Db, post: Any, action: str, editor: str, detail: str | None = None) -> int:
    query = "INSERT INTO post_actions (post_id, action, editor, detail) VALUES (%s, %s, %s, %s) RETURNING id"
    return int(scalar(db, query, [post.id, action, editor, detail]))


def _request(db: Db, post: Any, kind: str, action_id: int, decision_id: int | None = None) -> None:
    db.execute(
        "INSERT INTO post_requests (post_id, kind, action_id, decision_id) VALUES (%s, %s, %s, %s)",
        [post.id, kind, action_id, decision_id],
    )
