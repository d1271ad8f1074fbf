"""Approving, rejecting and editing. Each names the revision that was seen."""

from typing import Annotated, Any, Self

from fastapi import APIRouter
from pydantic import AwareDatetime, Field, model_validator

from newsposts_dagster.actions import decide, revise
from newsposts_dagster.actions.access import Permission, attempt
from newsposts_dagster.actions.item_state import locked
from newsposts_dagster.content.post_parts import Edit
from newsposts_dagster.doors.api import rows
from newsposts_dagster.doors.api.bodies import WRITE_ERRORS, Body, Images, Name, Names, Replies, Text, uploaded
from newsposts_dagster.doors.api.caller import Decider, ItemName, connected
from newsposts_dagster.doors.api.errors import documented
from newsposts_dagster.doors.api.paging import labelled
from newsposts_dagster.review.rows import review_row
from newsposts_dagster.review.view import load_reviews

router = APIRouter(prefix="/reviews/{item}", responses=WRITE_ERRORS | documented(404))

_Number = Annotated[int, Field(strict=True, ge=0, lt=2**31)]


class Seen(Body):
    revision: Annotated[int, Field(strict=True, ge=0, le=2**53, description="From the review that the editor read.")]


class Approval(Seen):
    only: Names | None = Field(None, description="Channels. Default: all that have a draft.")
    at: AwareDatetime | None = Field(None, description="When to post. Default: each channel's next opening.")
    note: Text | None = None
    verified: Names | None = Field(None, description="The fields of an article that the editor checked.")
    source_version: _Number | None = Field(
        None, description="The review's own. Without it, the posts are held if the source has changed."
    )


class Rejection(Seen):
    reason: Text | None = None


class Change(Seen):
    """A part that is left out stays as it is, and an empty one is removed."""

    channel: Name
    text: Text | None = Field(None, description="The whole post, link included.")
    replies: Replies | None = None
    images: Images | None = None
    warning: Text | None = Field(None, description="A content warning.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if (self.text, self.replies, self.images, self.warning) == (None,) * 4:
            raise ValueError("give text, replies, images or warning")
        return self


class Decision(rows.InNewsroom):
    item_hash: str
    revision: int
    approved: list[str] = Field(description="The channels that now have a post.")
    skipped: list[str] = Field(description="Those that had no opening before the story would be too old.")


def _row(item_hash: str, decision: decide.Decision) -> dict[str, Any]:
    channels = {"approved": list(decision.approved), "skipped": decision.skipped}
    return {"item_hash": item_hash, "revision": decision.revision_id, **channels}


@router.post("/approve", response_model=Decision)
def approve(caller: Decider, item: ItemName, body: Approval) -> Any:
    """Let these drafts go out."""
    home, found = caller.find(item)
    approval = decide.Approval(body.only, body.at, body.note, body.verified or (), body.source_version)
    with connected(home.store) as db:
        decision = decide.approve(db, home.config, caller.actor, found.item_hash, body.revision, approval)
    return labelled(home, _row(found.item_hash, decision))


@router.post("/reject", response_model=Decision)
def reject(caller: Decider, item: ItemName, body: Rejection) -> Any:
    """Post nothing of this story."""
    home, found = caller.find(item)
    with connected(home.store) as db:
        decision = decide.reject(db, home.config, caller.actor, found.item_hash, body.revision, body.reason)
    return labelled(home, _row(found.item_hash, decision))


@router.post("/edit", response_model=rows.Review)
def edit(caller: Decider, item: ItemName, body: Change) -> Any:
    """Change one channel's draft. The answer is the new revision, which waits for approval."""
    home, found = caller.find(item)
    with connected(home.store) as db:
        story = db, home.config, caller.actor
        images = None if body.images is None else uploaded(*story, body.images)
        change = Edit(body.text, body.replies, images, body.warning)
        # The action lets an editor build on their own later edits. Two programs may share an editor, so here it is 409.
        with attempt(*story, Permission.WRITE, "edit", found.item_hash), locked(db, found.item_hash) as state:
            state.require_open(body.revision)
            revision_id = revise.edit(*story, found.item_hash, {body.channel: change}, body.revision)
        [review] = load_reviews(db, [revision_id])
    return labelled(home, review_row(review))
