"""Edit and approve as one step, for the doors where the editor types into the text that they are approving."""

from collections.abc import Collection, Mapping
from datetime import datetime

from newsposts_dagster.actions.access import Actor, acting
from newsposts_dagster.actions.decide import Decision, decide
from newsposts_dagster.actions.revise import edit
from newsposts_dagster.channels.article_links import following
from newsposts_dagster.content.draft import Draft, edited_draft
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.store.revisions import load_revision


class BadTexts(Refused):
    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__("; ".join(f'the edit for "{name}" was not saved: {why}' for name, why in problems.items()))
        self.problems = dict(problems)  # channel: reason


def edit_and_approve(
    db: Db,
    settings: ReviewSettings,
    actor: Actor,
    item_hash: str,
    revision_id: int,
    texts: Mapping[str, str],
    *,
    only: Collection[str] = (),
    send_at: datetime | None = None,
    verified: Collection[str] = (),
    source_seen: int | None = None,
) -> Decision:
    """All or nothing, and only while `revision_id` is open. A text that is unchanged or skipped is not an edit."""
    with acting(db, settings, actor, "edit and approve", item_hash, revision_id) as access:
        revision = load_revision(db, access.require_open(revision_id))
        changed = {
            name: text
            for name, text in texts.items()
            if (name in only or not only) and (name not in revision.drafts or text != revision.drafts[name].text)
        }
        moved = following(settings.channels, revision.drafts, changed)
        # Nobody would read a post whose link was changed for them, so the editor types the new one.
        checked = {name: draft.text for name, draft in moved.items() if name in only or not only} | changed
        drafts = revision.drafts | moved
        if problems := {name: why for name, text in checked.items() if (why := _fault(settings, drafts, name, text))}:
            raise BadTexts(problems)
        if changed:
            revision_id = edit(db, settings, actor, item_hash, changed)
            db.execute(  # the editor is answering the question that they were asked
                """UPDATE reviews new SET asked_at = old.asked_at, deadline = old.deadline,
                                          card_wanted = old.card = 'sent'
                   FROM reviews old WHERE new.revision_id = %s AND old.revision_id = %s""",
                [revision_id, revision.id],
            )
        return decide(
            db,
            settings,
            actor,
            item_hash,
            "approved",
            revision_id=revision_id,
            only=only,
            send_at=send_at,
            verified=verified,
            source_seen=source_seen,
        )


def _fault(settings: ReviewSettings, drafts: Mapping[str, Draft], name: str, text: str) -> str | None:
    if name not in drafts or name not in settings.channels:
        return "this story has no draft for such a channel"
    try:
        edited_draft(settings.channels[name], drafts[name], text, source_text="")
    except Refused as error:
        return str(error)
    return None
