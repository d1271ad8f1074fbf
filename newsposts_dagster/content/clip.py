"""A submitted video or image: its file, and what was asked for with it."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel, ConfigDict

from newsposts_dagster.content.media import Media


class Plan(BaseModel):
    """The channels, captions and times that came with a clip. The config and the drafter supply the rest."""

    model_config = ConfigDict(frozen=True)

    only: tuple[str, ...] = ()
    caption: str = ""
    captions: dict[str, str] = {}  # by channel
    at: datetime | None = None
    times: dict[str, datetime] = {}  # by channel

    def caption_for(self, name: str) -> str:
        return self.captions.get(name, self.caption)


@dataclass(frozen=True)
class Clip:
    media: Media
    plan: Plan
