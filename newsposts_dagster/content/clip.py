"""A submitted video or image: its file, and what was asked for with it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.channels.toolkit.uploads import TakesFiles
from newsposts_dagster.content.media import Media
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.secrets import holds_secret
from newsposts_dagster.core.settings import suggest

LONGEST_TITLE = 1000


class Plan(BaseModel):
    """What is not given is left to the config and the drafter."""

    model_config = ConfigDict(frozen=True)

    only: tuple[str, ...] = ()
    caption: str = ""
    captions: dict[str, str] = {}  # by channel
    at: datetime | None = None
    times: dict[str, datetime] = {}  # by channel

    def caption_for(self, name: str) -> str:
        return self.captions.get(name, self.caption)

    def channels(self, settings: ChannelSettings, kind: str) -> dict[str, Channel]:
        taking = {name: channel for name, channel in settings.channels.items() if kind in channel.takes}
        return {name: channel for name, channel in taking.items() if name in self.only or not self.only}


@dataclass(frozen=True)
class Clip:
    media: Media
    plan: Plan


def media_faults(media: Media, channels: Mapping[str, Channel]) -> Iterator[str]:
    """Why this file, under this title, cannot go to these channels."""
    if not media.title:
        yield "it has no title"
        return
    if len(media.title) > LONGEST_TITLE:
        yield f"its title is longer than {LONGEST_TITLE} characters"
    if holds_secret(media.title):
        yield "its title holds one of the config's secrets"
    for name, channel in channels.items():
        if isinstance(channel, TakesFiles):
            yield from (f'on "{name}": {fault}' for fault in channel.file_faults(media))


def load_clip(db: Db, item_hash: str) -> Clip | None:
    """None for a story."""
    query = """SELECT digest, size, media_type, width, height, title, file_name AS name, plan
               FROM clips JOIN media USING (digest) JOIN items USING (item_hash) WHERE item_hash = %s"""
    row = db.execute(query, [item_hash]).fetchone()
    return row and Clip(Media.model_validate(row, from_attributes=True), Plan.model_validate(row.plan))


def batch_items(db: Db, batch: str) -> list[Any]:
    """Rows of `items`, in the batch's order."""
    query = "SELECT i.* FROM clips JOIN items i USING (item_hash) WHERE batch = %s ORDER BY place"
    if items := db.execute(query, [batch]).fetchall():
        return items
    raise Refused(f'there is no batch "{batch}"; {suggest(batch, [row.batch for row in batches(db)])}')


def batches(db: Db) -> list[Any]:
    return db.execute(
        """SELECT batch, count(*) AS clips, count(*) FILTER (WHERE status = 'pending_approval') AS waiting
           FROM clips JOIN items USING (item_hash) WHERE batch IS NOT NULL GROUP BY batch ORDER BY max(place)"""
    ).fetchall()
