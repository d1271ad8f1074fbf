"""An editor's ways to a new revision: edit, retitle, redraft and reopen. Each then waits for approval."""

from collections.abc import Mapping
from dataclasses import replace

from newsposts_dagster.actions.access import Actor, Permission, action, may
from newsposts_dagster.actions.item_state import ItemState, checked_note, item_state, locked
from newsposts_dagster.actions.pasted_links import with_links_resolved
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.actions.source_changes import answer_source_change, is_held
from newsposts_dagster.channels.article_links import following
from newsposts_dagster.channels.drafts import edited_draft, media_faults, problems_on
from newsposts_dagster.config import Config
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.post_parts import Edit, texts_of
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.core.text import one_line
from newsposts_dagster.review.opening import open_review
from newsposts_dagster.review.view import open_reviews
from newsposts_dagster.store import items
from newsposts_dagster.store.clips import batch_items, load_clip
from newsposts_dagster.store.revisions import Revision, load_revision, taken_channels
from newsposts_dagster.store.routing import channels_of


@action(Permission.WRITE)
def edit(
    db: Db,
    config: Config,
    actor: Actor,
    item_hash: str,
    changes: Mapping[str, str | Edit],
    revision_id: int | None = None,
) -> int:
    """Replace the whole text, or other parts, of some channels' drafts. Returns the new revision.

    One editor's edits build on each other, so `revision_id` may be older than their own.
    """
    with locked(db, item_hash) as item:
        only_mine = "SELECT bool_and(origin = 'edit' AND editor = %s) FROM revisions WHERE item_hash = %s AND id > %s"
        seen = None if db.first(bool, only_mine, [actor.name, item_hash, revision_id]) else revision_id
        revision = load_revision(db, item.require_open(seen))
        edits = with_links_resolved(db, config, item_hash, revision.drafts, changes)
        moved = following(config.channels, revision.drafts, texts_of(edits))
        relinked = {name: _relinked(new, revision.drafts[name].link) for name, new in moved.items()}
        drafts, problems = revision.drafts | moved, {}
        for name, change in {**relinked, **edits}.items():
            if name not in drafts or name not in config.channels:
                hint = suggest(name, drafts.keys() & config.channels)
                raise Refusal(RefusalCode.NO_SUCH_DRAFT, channel=name, hint=hint)
            try:
                edited = edited_draft(config.channels[name], drafts[name], change, revision.source_text)
                drafts[name] = edited.to_be_checked(bool(config.verifier), revision.source_text)
            except Refused as error:
                problems[name] = str(error)
        if problems:
            summary = "; ".join(f'the edit for "{name}" was not saved: {why}' for name, why in problems.items())
            raise Refusal(RefusalCode.BAD_TEXTS, problems=problems, summary=summary)
        return open_review(db, config, item_hash, drafts, "edit", actor.name, actor.role, revision)


def current_draft(db: Db, item_hash: str, channel: str) -> Draft:
    drafts = load_revision(db, item_state(db, item_hash).require_open()).drafts
    if channel not in drafts:
        raise Refusal(RefusalCode.NO_SUCH_DRAFT, channel=channel, hint=suggest(channel, drafts))
    return drafts[channel]


def _relinked(draft: Draft, old_link: str) -> Edit:
    text, *replies = (part.replace(old_link, draft.link) for part in draft.parts)
    return Edit(text, replies)


@action(Permission.WRITE)
def retitle(db: Db, config: Config, actor: Actor, item_hash: str, title: str) -> int:
    """A clip's title is public on some platforms, so a new one is a new revision."""
    with locked(db, item_hash) as item:
        revision = load_revision(db, item.require_open())
        if not (clip := load_clip(db, item_hash)):
            raise Refusal(RefusalCode.NOT_A_CLIP)
        media = clip.media.model_copy(update={"title": one_line(title)})
        if faults := list(media_faults(media, channels_of(db, config, item_hash))):
            raise Refusal(RefusalCode.BAD_TITLE, problems="; ".join(faults))
        items.retitle_clip(db, item_hash, media.title)
        drafts = {name: draft.model_copy(update={"media": media}) for name, draft in revision.drafts.items()}
        source_text = revision.source_text.replace(clip.media.title, media.title, 1)
        return open_review(
            db, config, item_hash, drafts, "edit", actor.name, actor.role, replace(revision, source_text=source_text)
        )


@action(Permission.WRITE)
def redraft(
    db: Db, config: Config, actor: Actor, item_hash: str, note: str | None, revision_id: int | None = None
) -> None:
    """Send an open draft back to drafting. Without `revision_id`, also posts that a change at their source holds."""
    with locked(db, item_hash) as item:
        if revision_id is None and item.closed_as and is_held(db, item_hash):
            answer_source_change(db, config, actor, item_hash, "redraft", seen=None, note=note)
            return
        item.require_open(revision_id)
        if not items.load_item(db, item_hash).has_source:
            raise Refusal(RefusalCode.NO_SOURCE)
        _require_fresh(config, item)
        items.request_draft(db, item_hash, actor.name, checked_note(note))


@action(Permission.WRITE)
def redraft_waiting(db: Db, config: Config, actor: Actor, note: str | None) -> int:
    """Redraft every story that waits for a decision, but no post that a person composed. Returns how many."""
    waiting = [review for review in open_reviews(db) if items.load_item(db, review.item_hash).has_source]
    for review in waiting:
        redraft(db, config, actor, review.item_hash, note)
    return len(waiting)


@action(Permission.WRITE)
def reopen(
    db: Db, config: Config, actor: Actor, item_hash: str, *, waive_age: bool = True, seen_closed: bool = False
) -> int | None:
    """Open a new review of an unposted story. Returns its revision, or None if it must be drafted first.

    With `seen_closed`, a second click, or one on an old screen, cannot replace the review that the first one opened.
    A writer cannot waive the story's age.
    """
    with locked(db, item_hash) as item:
        if seen_closed and _is_under_way(db, item):
            raise Refusal(RefusalCode.ALREADY_OPEN)
        taken = taken_channels(db, item_hash)
        if taken and taken >= channels_of(db, config, item_hash).keys():
            raise Refusal(RefusalCode.ALREADY_POSTED)
        if waive_age and may(config, actor, Permission.APPROVE):
            items.waive_age(db, item_hash)
        else:
            _require_fresh(config, item)
        has_source = items.load_item(db, item_hash).has_source
        if item.revision_id is not None and item.status not in ("new", "failed") and not item.source_updated:
            revision = load_revision(db, item.revision_id)
            latest = revision.drafts | _corrections_since(db, revision)
            drafts = {name: draft for name, draft in latest.items() if name not in taken}
            if not has_source:  # what no longer fits can only be edited
                drafts = {name: draft for name, draft in drafts.items() if name in config.channels}
            if drafts and (not has_source or all(_still_fits(config, name, each) for name, each in drafts.items())):
                return open_review(db, config, item_hash, drafts, "reopen", actor.name, actor.role, revision)
        if not has_source:
            raise Refusal(RefusalCode.NO_SOURCE)
        items.request_draft(db, item_hash, actor.name, None)
        return None


@action(Permission.WRITE)
def reopen_batch(db: Db, config: Config, actor: Actor, batch: str) -> int:
    """Reopen each clip that timed out or could not be drafted. Returns how many."""
    missed = [item for item in batch_items(db, batch) if item.status in ("timed_out", "failed", "filtered")]
    for item in missed:
        reopen(db, config, actor, item.item_hash)
    return len(missed)


def _is_under_way(db: Db, item: ItemState) -> bool:
    return db.one(
        bool,
        """SELECT EXISTS (SELECT FROM reviews WHERE item_hash = %(item)s AND closed_at IS NULL
                             AND card <> 'refused' AND coalesce(deadline >= now(), true))
               OR %(new)s AND EXISTS (SELECT FROM draft_requests WHERE item_hash = %(item)s AND revision_id IS NULL)""",
        {"item": item.item_hash, "new": item.status == "new"},
    )


def _corrections_since(db: Db, revision: Revision) -> dict[str, Draft]:
    query = "SELECT channel, revision_id FROM publish_log WHERE item_hash = %s AND revision_id > %s"
    rows = db.all(tuple[str, int], query, [revision.item_hash, revision.id])
    return {channel: load_revision(db, revision_id).drafts[channel] for channel, revision_id in rows}


def _require_fresh(config: Config, item: ItemState) -> None:
    if item.fresh_from + config.max_age < now():
        raise Refusal(RefusalCode.TOO_OLD)


def _still_fits(config: Config, name: str, draft: Draft) -> bool:
    return name in config.channels and not problems_on(draft, config.channels[name])
