"""What a drafter is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.clip import Clip
from newsposts_dagster.channels.draft import Draft, LinkCard
from newsposts_dagster.core.images import Image
from newsposts_dagster.core.model import Reply
from newsposts_dagster.rules.links import with_parameters


@dataclass(frozen=True)
class Article:
    """A story's page. What the page does not give is empty."""

    text: str = ""
    problem: str | None = None  # why there is no text
    title: str = ""  # the one it offers for link cards
    heading: str = ""  # the one above its text, or else in the browser's tab
    description: str = ""
    image_url: str | None = None
    image_alt: str = ""
    canonical_url: str | None = None  # as the page claims it: absolute, but it may name any site


UNREAD = Article()


@dataclass(frozen=True)
class PreparedCard:
    card: LinkCard
    image: Image | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Story:
    item_hash: str
    title: str
    summary: str
    link: str
    channels: Mapping[str, Channel]
    note: str | None = None  # from an editor who asked for a redraft
    own_host: str | None = None  # of the configured source, which may be private
    article: Article = UNREAD
    cards: Mapping[str, PreparedCard] = field(default_factory=dict)
    clip: Clip | None = None  # which has no link, and so no page and no card

    @property
    def text(self) -> str:
        """The article, after the feed's summary unless it holds that too."""
        if self.summary.rstrip("….") in " ".join(self.article.text.split()):
            return self.article.text.removeprefix(f"{self.title}\n")
        return f"{self.summary}\n{self.article.text}".strip()

    @property
    def source_text(self) -> str:
        return f"{self.title}\n\n{self.text}".strip()

    def link_for(self, name: str) -> str:
        """The link as this channel posts it."""
        if not self.link or not (utm := self.channels[name].utm):
            return self.link
        own = {} if utm is True else {f"utm_{key.removeprefix('utm_')}": value for key, value in utm.items()}
        return with_parameters(self.link, {"utm_source": name, "utm_medium": "social"} | own)


@dataclass
class Drafted:
    """Filled in as the work goes, so the cost of a call is kept even when a later one fails."""

    story: Story
    drafts: dict[str, Draft] = field(default_factory=dict)
    replies: list[Reply] = field(default_factory=list)
    prompt_version: str | None = None
