"""Adding a story, by its link or by writing the post."""

import hashlib
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Header, Response
from pydantic import Discriminator, Field, Tag

from newsposts_dagster.actions.compose import Composition, compose
from newsposts_dagster.actions.submit import submit_link
from newsposts_dagster.core.database import Db, advisory_lock
from newsposts_dagster.doors.api import rows
from newsposts_dagster.doors.api.bodies import WRITE_ERRORS, Body, Images, Link, Names, Replies, Text, uploaded
from newsposts_dagster.doors.api.caller import Submitter, connected
from newsposts_dagster.doors.api.errors import TRY_SOON, ApiError
from newsposts_dagster.doors.api.paging import labelled
from newsposts_dagster.store.api_requests import Answered, find_answer, record_answer

router = APIRouter(responses=WRITE_ERRORS)

KEY_WAIT = 20  # seconds, for an earlier request with the same key

IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="Your name for this request. Sent again with the same body, it changes nothing.",
    ),
]
_Added = tuple[str, bool]  # an item, and whether this request changed anything


class Submitted(Body):
    url: Link = Field(description="The story's page, which is read and drafted from.")
    only: Names | None = Field(None, description="Channels. Default: all that take stories.")


class Composed(Body):
    text: Text = Field(description="Each channel adds its own hashtags, and the link.")
    link: Link | None = None
    replies: Replies = []
    images: Images = []
    warning: Text | None = Field(None, description="A content warning.")
    only: Names | None = Field(None, description="Channels. Default: all that take posts.")


def _kind(body: object) -> str:
    return "(composed)" if isinstance(body, dict) and "text" in body else "(submitted)"


Story = Annotated[
    Annotated[Submitted, Tag("(submitted)")] | Annotated[Composed, Tag("(composed)")], Discriminator(_kind)
]


class Added(rows.InNewsroom):
    item_hash: str


def _once(db: Db, key: bytes, body: Body, add: Callable[[], _Added]) -> _Added:
    """A request that is refused does not use its key up."""
    request = hashlib.sha256(body.model_dump_json(exclude_defaults=True).encode()).digest()
    with advisory_lock(db, f"api request {key.hex()}", KEY_WAIT) as alone:
        if not alone:
            raise ApiError(409, "in_progress", "a request with this Idempotency-Key is under way", headers=TRY_SOON)
        if earlier := find_answer(db, key):
            if earlier.request != request:
                raise ApiError(422, "key_reused", "this Idempotency-Key was sent before, with another body")
            return earlier.item_hash, False
        item_hash, is_new = add()
        record_answer(db, key, Answered(request, item_hash))
    return item_hash, is_new


@router.post(
    "/stories",
    status_code=201,
    response_model=Added,
    response_description="It is added, and will wait for approval.",
    responses={200: {"model": Added, "description": "The story or the key is known, so nothing changed."}},
)
def add_story(caller: Submitter, body: Story, response: Response, given_key: IdempotencyKey = None) -> Any:
    """Submit a link to be drafted from, or compose a post."""
    home, actor = caller.home, caller.actor
    key = given_key and hashlib.sha256(f"{actor.who}\n{given_key}".encode()).digest()

    def add() -> _Added:
        if isinstance(body, Submitted):
            submitted = submit_link(db, home.config, actor, body.url, body.only or ())
            return submitted.item_hash, submitted.queued
        images = uploaded(db, home.config, actor, body.images)
        # With the key here too, a crash before the answer is recorded makes no second draft.
        own_key = f"api {key.hex()}" if key else None
        post = Composition(body.text, body.link or "", body.replies, images, body.warning, body.only or (), key=own_key)
        return compose(db, home.config, actor, post)

    with connected(home.store) as db:
        item_hash, is_new = _once(db, key, body, add) if key else add()
    response.status_code = 201 if is_new else 200
    return labelled(home, {"item_hash": item_hash})
