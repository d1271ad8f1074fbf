"""The rows of each list, which are those of the matching command's `--json`."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field, PlainSerializer, WithJsonSchema

from newsposts_dagster.content.draft import LinkPreview
from newsposts_dagster.content.post_parts import Mention, PostImage
from newsposts_dagster.core.roles import Role
from newsposts_dagster.ingest.push.status import WebSubState
from newsposts_dagster.store.item_reasons import ItemStatus

Time = Annotated[
    datetime, PlainSerializer(datetime.isoformat), WithJsonSchema({"type": "string", "format": "date-time"})
]


class InNewsroom(BaseModel):
    newsroom: str = Field("", exclude_if=lambda name: not name, description="Only in a home that has several.")


class Item(InNewsroom):
    item_hash: str
    title: str
    link: str
    canonical_url: str
    source: str
    status: ItemStatus
    reason: str | None = Field(description="Why it has that status.")
    first_seen_at: Time
    duplicate_of: str | None = Field(description="An earlier item that seems to be the same event.")


class Draft(BaseModel):
    text: str
    replies: list[str]
    warning: str | None = Field(description="A content warning.")
    images: list[PostImage]
    link_preview: LinkPreview | None
    mentions: list[Mention]
    drafter: str = Field(description="`headline`, `human` or a model's name.")
    findings: list[str] = Field(description="Where the text may disagree with its source.")
    notes: list[str]
    not_checked: str | None = Field(description="Why the verifier has not read it.")


class Review(InNewsroom):
    item_hash: str
    title: str
    link: str
    deadline: Time | None
    duplicate_of: str | None
    revision: int = Field(description="Name it to approve, reject or edit these drafts.")
    revision_id: int = Field(description="The same as `revision`.")
    needs: Role = Field(description="The lowest role that may approve it.")
    flags: list[str] = Field(description="What an editor should know before deciding.")
    source_version: int | None = Field(description="Set if the source has changed since drafting, as `flags` says.")
    drafts: dict[str, Draft] = Field(description="By channel.")


class Reply(BaseModel):
    text: str
    state: str
    platform_post_id: str | None
    url: str | None


class Post(InNewsroom):
    id: int
    item_hash: str
    channel: str
    state: str = Field(description="Such as `scheduled`, `published` or `needs_person`.")
    final_text: str
    decision: str = Field(description="`approved`, `edited` or `lapse`.")
    approver: str | None
    due_at: Time | None
    published_at: Time | None
    platform_post_id: str | None
    url: str | None
    error: str | None = Field(description="Why it waits, or what went wrong.")
    replies: list[Reply]


class Push(BaseModel):
    hook: bool = Field(description="Whether it has a secret URL to ping.")
    pinged_at: Time | None
    websub: WebSubState | None
    hub: str | None
    expires_at: Time | None
    error: str | None


class Source(InNewsroom):
    name: str
    url: str
    outcome: str | None = Field(description="Of the last poll.")
    error: str | None
    polled_at: Time | None
    last_new_at: Time | None
    retry_after: Time | None
    failures: int = Field(description="In a row.")
    moved_to: str | None
    alert: str | None
    last_day: dict[str, int] = Field(description="How many polls had each outcome.")
    every: str = Field(description="How often it is polled.")
    push: Push
