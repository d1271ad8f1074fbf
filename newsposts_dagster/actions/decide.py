"""Approving and rejecting drafts. The database writes an approval's posts in the same transaction."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from newsposts_dagster.actions.access import Actor, Permission, action, require_need
from newsposts_dagster.actions.item_state import ItemState, checked_note, checked_time, locked
from newsposts_dagster.actions.last_shown import last_seen, taken_as_seen
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.actions.revise import edit
from newsposts_dagster.channels.article_links import following
from newsposts_dagster.config import Config
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.post_parts import Edit, texts_of
from newsposts_dagster.content.provenance import verifiable
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.store import posts
from newsposts_dagster.store.clips import batch_items
from newsposts_dagster.store.decisions import record_decision
from newsposts_dagster.store.reviews import inherit_deadline
from newsposts_dagster.store.revisions import load_revision
from newsposts_dagster.store.timetable import NO_SLOT, without_opening


@dataclass(frozen=True)
class Approval:
    """What an editor can choose while approving."""

    only: Collection[str] | None = None  # channels; None is all of them
    send_at: datetime | None = None
    note: str | None = None
    verified: Collection[str] = ()  # the fields of an article that they checked
    source_seen: int | None = None  # the version of a changed source that was in view; any other holds the posts
    times: Mapping[str, datetime] = field(default_factory=dict)  # by channel, in place of `send_at`

    def covers(self, channel: str) -> bool:
        return self.only is None or channel in self.only


AS_DRAFTED = Approval()


@dataclass(frozen=True)
class Decision:
    revision_id: int
    approved: dict[str, Draft]
    skipped: list[str]  # chosen, but with no free slot before the story passes max_age


@action(Permission.APPROVE, "approved")
def approve(
    db: Db,
    config: Config,
    actor: Actor,
    item_hash: str,
    revision_id: int | None = None,
    approval: Approval = AS_DRAFTED,
    objection: str | None = None,
) -> Decision:
    """Without `revision_id`, the editor is taken to have read what the command line last showed.

    An `objection` is something that arrived with the approval and overrules it, such as another editor's ❌.
    """
    with locked(db, item_hash) as item:
        seen = taken_as_seen(db, item_hash, actor.name) if revision_id is None else revision_id
        revision_id = _require_readable(item, actor, seen)
        if objection:
            raise Refusal(RefusalCode.OBJECTION, objection=objection)
        return _record_approval(db, config, actor, item, revision_id, approval)


@action(Permission.APPROVE)
def edit_and_approve(
    db: Db,
    config: Config,
    actor: Actor,
    item_hash: str,
    revision_id: int,
    changes: Mapping[str, str | Edit],
    approval: Approval = AS_DRAFTED,
) -> Decision:
    """Both or neither. A text that is unchanged, or whose channel is skipped, is not an edit."""
    with locked(db, item_hash) as item:
        drafts = load_revision(db, _require_readable(item, actor, revision_id)).drafts
        changed = {
            name: change
            for name, change in changes.items()
            if approval.covers(name) and (name not in drafts or drafts[name].is_changed_by(change))
        }
        if not changed:
            return _record_approval(db, config, actor, item, revision_id, approval)
        # `edit` would put an article's new link into these posts, and nobody would read them. So it must be typed.
        linking = following(config.channels, drafts, texts_of(changed))
        as_seen: dict[str, str | Edit] = {name: drafts[name].text for name in linking if approval.covers(name)}
        edited_id = edit(db, config, actor, item_hash, as_seen | changed)
        inherit_deadline(db, edited_id, revision_id)
        return _record_approval(db, config, actor, item, edited_id, approval)


@action(Permission.STOP, "rejected")
def reject(
    db: Db,
    config: Config,
    actor: Actor,
    item_hash: str,
    revision_id: int | None = None,
    note: str | None = None,
) -> Decision:
    with locked(db, item_hash) as item:
        revision_id = item.require_open(revision_id)
        record_decision(
            db, revision_id, "rejected", editor=actor.name, role=actor.role, door=actor.door, note=checked_note(note)
        )
    return Decision(revision_id, {}, [])


def _require_readable(item: ItemState, actor: Actor, seen: int | None) -> int:
    """Slack shows a long draft as a card and a thread, and all of it must have arrived."""
    revision_id = item.require_open(seen)
    if actor.door == "slack" and not item.card_sent:
        raise Refusal(RefusalCode.NOT_ALL_SHOWN)
    return revision_id


def _record_approval(
    db: Db, config: Config, actor: Actor, item: ItemState, revision_id: int, approval: Approval
) -> Decision:
    drafts = load_revision(db, revision_id).drafts
    for name in (*(approval.only or ()), *approval.times):
        if name not in drafts:
            raise Refusal(RefusalCode.NO_SUCH_DRAFT, channel=name, hint=suggest(name, drafts))
    if not (chosen := [name for name in drafts if approval.covers(name)]):
        raise Refusal(RefusalCode.ALL_SKIPPED)
    require_need(db, config, actor, revision_id, chosen)
    expires_at = item.fresh_from + config.max_age
    untimed = [] if approval.send_at else [name for name in chosen if name not in approval.times]
    skipped = without_opening(db, config, item.item_hash, untimed, expires_at)
    if not (approved := {name: drafts[name] for name in chosen if name not in skipped}):
        raise Refusal(RefusalCode.NO_SLOT, channels=", ".join(skipped))
    notes = [checked_note(approval.note), f"skipped {', '.join(skipped)}: {NO_SLOT}" if skipped else None]
    record_decision(
        db,
        revision_id,
        "approved",
        editor=actor.name,
        role=actor.role,
        door=actor.door,
        channels=list(approved),
        send_at=checked_time(approval.send_at) if approval.send_at else None,
        note="; ".join(filter(None, notes)) or None,
        verified=_verified_fields(approved, approval.verified),
        source_seen=approval.source_seen,
    )
    for post in posts.lock_posts_of(db, item.item_hash) if approval.times else ():
        if post.revision_id == revision_id and post.channel in approval.times:
            time = checked_time(approval.times[post.channel])
            posts.reschedule(db, post, actor.name, actor.role, time, f"to {config.local(time)}")
    return Decision(revision_id, approved, skipped)


def _verified_fields(approved: dict[str, Draft], verified: Collection[str]) -> list[str]:
    fields = verifiable(approved.values())
    for name in verified:
        if not fields:
            raise Refusal(RefusalCode.NO_ARTICLE)
        if name not in fields:
            raise Refusal(RefusalCode.NO_SUCH_FIELD, field=name, hint=suggest(name, fields))
    return [name for name in fields if name in verified]


BatchDecisions = dict[str, Decision | Refusal]  # by item


@action(Permission.APPROVE)
def approve_batch(db: Db, config: Config, actor: Actor, batch: str) -> BatchDecisions:
    """Each waiting clip, as the command line last showed it."""

    def approve_as_shown(item_hash: str) -> Decision:
        if (seen := last_seen(db, item_hash, actor.name)) is None:
            raise Refusal(RefusalCode.NOT_SHOWN)
        return approve(db, config, actor, item_hash, seen)

    return _decide_each(db, batch, approve_as_shown)


@action(Permission.STOP)
def reject_batch(db: Db, config: Config, actor: Actor, batch: str, note: str | None) -> BatchDecisions:
    return _decide_each(db, batch, lambda item_hash: reject(db, config, actor, item_hash, note=note))


def _decide_each(db: Db, batch: str, decide: Callable[[str], Decision]) -> BatchDecisions:
    """A clip that is refused does not stop the others."""
    results: BatchDecisions = {}
    for item in batch_items(db, batch):
        if item.status == "pending_approval":
            try:
                results[item.item_hash] = decide(item.item_hash)
            except Refusal as refusal:
                results[item.item_hash] = refusal
    return results
