"""An editor's ways to a new revision: edit, redraft and reopen. Each then waits for approval."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from newsposts_dagster.actions.access import Access, Actor, acting
from newsposts_dagster.actions.draft_request import request_draft
from newsposts_dagster.actions.source_changes import is_held, settle_change
from newsposts_dagster.channels.article_links import following
from newsposts_dagster.content.clip import load_clip, media_faults
from newsposts_dagster.content.draft import Draft, edited_draft
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.core.text import one_line
from newsposts_dagster.review.asking import start_clock
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.store.revisions import Revision, add_revision, load_revision, taken_channels
from newsposts_dagster.store.routing import channels_of


def edit(db: Db, settings: ReviewSettings, actor: Actor, item_hash: str, texts: Mapping[str, str]) -> int:
    """Replace the whole text of some channels, and keep the others. Returns the new revision."""
    with acting(db, settings, actor, "edit", item_hash) as access:
        revision = load_revision(db, access.require_open())
        moved = following(settings.channels, revision.drafts, texts)
        relinked = {name: new.text.replace(revision.drafts[name].link, new.link) for name, new in moved.items()}
        drafts = revision.drafts | moved
        for name, text in {**relinked, **texts}.items():
            if name not in drafts or name not in settings.channels:
                raise Refused(f'there is no draft for "{name}"; {suggest(name, drafts.keys() & settings.channels)}')
            try:
                drafts[name] = edited_draft(settings.channels[name], drafts[name], text, revision.source_text)
            except Refused as error:
                raise Refused(f'the edit for "{name}" was not saved: {error}') from None
        return _replace(db, settings, access, revision, drafts, "edit")


def retitle(db: Db, settings: ReviewSettings, actor: Actor, item_hash: str, title: str) -> int:
    """A clip's title is public on some platforms, so a new one is a new revision."""
    with acting(db, settings, actor, "retitle", item_hash) as access:
        revision = load_revision(db, access.require_open())
        if not (clip := load_clip(db, item_hash)):
            raise Refused(f"{item_hash[:8]} is a story, and only a clip has a title of its own")
        media = clip.media.model_copy(update={"title": one_line(title)})
        if faults := list(media_faults(media, channels_of(db, settings, item_hash))):
            raise Refused(f"the title was not saved: {'; '.join(faults)}")
        db.execute("UPDATE items SET title = %s WHERE item_hash = %s", [media.title, item_hash])
        drafts = {name: draft.model_copy(update={"media": media}) for name, draft in revision.drafts.items()}
        source_text = revision.source_text.replace(clip.media.title, media.title, 1)
        return _replace(db, settings, access, replace(revision, source_text=source_text), drafts, "edit")


def redraft(db: Db, settings: ReviewSettings, actor: Actor, item_hash: str, note: str | None) -> None:
    """An open draft, or the approved posts that a change at their source holds."""
    with acting(db, settings, actor, "redraft", item_hash) as access:
        if access.item.closed_as and is_held(db, item_hash):
            settle_change(db, settings, actor, item_hash, "redraft", seen=None, note=note)
            return
        access.require_open()
        _require_fresh(settings, access)
        request_draft(db, access, note)


def reopen(db: Db, settings: ReviewSettings, actor: Actor, item_hash: str, *, waive_age: bool = True) -> int | None:
    """Give an unposted story a fresh card. Returns its revision, or None if it must be drafted first."""
    with acting(db, settings, actor, "reopen", item_hash) as access:
        taken = taken_channels(db, item_hash)
        if taken and taken >= channels_of(db, settings, item_hash).keys():
            raise Refused(f"{item_hash[:8]} is already posted or on its way to every channel; see newsposts posts")
        if waive_age:
            db.execute("UPDATE items SET fresh_from = now() WHERE item_hash = %s", [item_hash])
        else:
            _require_fresh(settings, access)
        item = access.item
        if item.revision_id is not None and item.status not in ("new", "failed") and not item.source_update:
            revision = load_revision(db, item.revision_id)
            latest = revision.drafts | _corrections_since(db, revision)
            drafts = {name: draft for name, draft in latest.items() if name not in taken}
            if drafts and all(_still_fits(settings, name, draft) for name, draft in drafts.items()):
                return _replace(db, settings, access, revision, drafts, "reopen")
        request_draft(db, access, None)
        return None


def reopen_once(
    db: Db, settings: ReviewSettings, actor: Actor, item_hash: str, *, waive_age: bool = True
) -> int | None:
    """For a button: a second click, or one on an old screen, must not replace the card that the first one brought."""
    with acting(db, settings, actor, "reopen", item_hash) as access:
        under_way = scalar(
            db,
            """SELECT EXISTS (SELECT FROM reviews WHERE item_hash = %(item)s AND closed_at IS NULL
                                 AND card <> 'refused' AND coalesce(deadline >= now(), true))
                   OR %(new)s AND EXISTS (SELECT FROM draft_requests
                                          WHERE item_hash = %(item)s AND revision_id IS NULL)""",
            {"item": item_hash, "new": access.item.status == "new"},
        )
        if under_way:
            raise Refused(f"{item_hash[:8]} has a draft that waits for a decision, or is about to get one")
        return reopen(db, settings, actor, item_hash, waive_age=waive_age)


def _corrections_since(db: Db, revision: Revision) -> dict[str, Draft]:
    query = "SELECT channel, revision_id FROM publish_log WHERE item_hash = %s AND revision_id > %s"
    rows = db.execute(query, [revision.item_hash, revision.id]).fetchall()
    return {row.channel: load_revision(db, row.revision_id).drafts[row.channel] for row in rows}


def _require_fresh(settings: ReviewSettings, access: Access) -> None:
    if access.item.fresh_from + settings.max_age < now():
        short = access.item.item_hash[:8]
        raise Refused(f"{short} is older than max_age; run newsposts review reopen {short}")


def _still_fits(settings: ReviewSettings, name: str, draft: Draft) -> bool:
    return name in settings.channels and not draft.problems_on(settings.channels[name])


def _replace(
    db: Db,
    settings: ReviewSettings,
    access: Access,
    old: Revision,
    drafts: Mapping[str, Draft],
    origin: Literal["edit", "reopen"],
) -> int:
    revision_id = add_revision(
        db,
        old.item_hash,
        drafts,
        origin=origin,
        source_text=old.source_text,
        prompt_version=old.prompt_version,
        editor=access.editor,
    )
    if settings.slack is None:  # otherwise it starts when the new card is sent
        start_clock(db, settings, [revision_id])
    return revision_id
