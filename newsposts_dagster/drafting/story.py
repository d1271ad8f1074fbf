"""What a drafter is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.draft import Draft
from newsposts_dagster.core.model import Reply


@dataclass(frozen=True)
class Story:
    item_hash: str
    title: str
    summary: str
    link: str
    channels: Mapping[str, Channel]
    note: str | None = None  # from an editor who asked for a redraft

    @property
    def source_text(self) -> str:
        return f"{self.title}\n\n{self.summary}".strip()


@dataclass
class Drafted:
    """Filled in as the work goes, so the cost of a call is kept even when a later one fails."""

    drafts: dict[str, Draft] = field(default_factory=dict)
    replies: list[Reply] = field(default_factory=list)
    prompt_version: str | None = None
