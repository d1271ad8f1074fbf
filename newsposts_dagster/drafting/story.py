"""What a drafter is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.clients.model.calls import Reply
from newsposts_dagster.content.clip import Clip
from newsposts_dagster.content.draft import Draft, LinkPreview
from newsposts_dagster.content.images import Image
from newsposts_dagster.content.post_parts import PostImage
from newsposts_dagster.content.web.page import UNREAD, SourcePage
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import one_line
from newsposts_dagster.drafting.lessons import Lessons
from newsposts_dagster.rules.link_encoding import encoded
from newsposts_dagster.rules.links import with_parameters
from newsposts_dagster.rules.repeated_text import is_repeat
from newsposts_dagster.store.entry_texts import StoredText
from newsposts_dagster.store.follow_ups import EarlierPost

if TYPE_CHECKING:
    from newsposts_dagster.drafting.articles.existing_titles import ExistingTitles
    from newsposts_dagster.drafting.post_words import PostWords


@dataclass(frozen=True)
class PreparedPreview:
    """A link preview or lead image, with the image's bytes and any notes for the editor."""

    card: LinkPreview
    image: Image | None = None
    notes: tuple[str, ...] = ()
    attached: PostImage | None = None  # the same image, where the channel attaches it in place of the link preview


@dataclass(frozen=True)
class ArticlePlan:
    """What is needed to write a story's article, once the story is chosen for one."""

    existing: Mapping[str, "ExistingTitles"]  # by channel
    others: Sequence["Story"] = ()  # the event's other reports, unread
    previous: Mapping[str, Draft] = field(default_factory=dict)  # the articles to revise
    may_resemble: bool = False  # an editor or the judge has said that it is no repeat
    follow_up: str | None = None  # the development that the judge found
    first_of_event: bool = False  # it is saved only if the event still has no other article


class NoArticle(Refused):
    """A story has nothing to review, since it got no article and no channel takes it as a post."""


def without_article(reasons: Mapping[str, str]) -> list[str]:
    return [f'no article for "{name}": {reason}' for name, reason in reasons.items()]


@dataclass(frozen=True)
class Story:
    item_hash: str
    title: str
    summary: str
    link: str
    channels: Mapping[str, Channel]
    note: str | None = None  # from an editor who asked for a redraft
    own_host: str | None = None  # of the configured source, which may be private
    page: SourcePage = UNREAD
    previews: Mapping[str, PreparedPreview] = field(default_factory=dict)
    clip: Clip | None = None  # which has no link, and so no page and no link preview
    article_plan: ArticlePlan | None = None
    others: Sequence["Story"] = ()  # the event's other reports, once an article is written from them
    no_article: Mapping[str, str] = field(default_factory=dict)  # why each article channel was taken out of `channels`
    approved_articles: Mapping[str, Draft] = field(default_factory=dict)  # approved earlier, by channel
    links: Mapping[str, str] = field(default_factory=dict)  # the channels that link to our article instead
    lessons: Lessons = field(default_factory=Lessons)
    entry: StoredText | None = None  # the feed's own text; None if a person gave the title and summary
    is_follow_up: bool = False  # of an item that has claimed its link
    earlier: Sequence[EarlierPost] = ()  # the story's live posts, when it is shared again

    @property
    def article_channels(self) -> dict[str, Channel]:
        return {name: channel for name, channel in self.channels.items() if "article" in channel.takes}

    @property
    def post_channels(self) -> dict[str, Channel]:
        return {name: channel for name, channel in self.channels.items() if "article" not in channel.takes}

    @property
    def reports(self) -> list["Story"]:
        return [self, *self.others]

    @property
    def outlet(self) -> str:
        return (urlsplit(self.link).hostname or "").removeprefix("www.")

    @property
    def text(self) -> str:
        """The page's text, after the feed's summary unless the page repeats that."""
        if self.summary.rstrip("….") in " ".join(self.page.text.split()):
            return self.page.text.removeprefix(f"{self.title}\n")
        return f"{self.summary}\n{self.page.text}".strip()

    @cached_property
    def words(self) -> "PostWords":
        from newsposts_dagster.drafting.post_words import words_of_story  # a quiet poll has no use for it

        return words_of_story(self)

    @property
    def source_text(self) -> str:
        text = "\n\n".join(f"{report.title}\n\n{report.text}".strip() for report in self.reports)
        # The feed's title, the entry's full text and the page's description can give words that are not there yet.
        flat = one_line(text)
        return "\n\n".join([text, *(w for w in (self.words.titles[0], self.words.lead) if one_line(w) not in flat)])

    @property
    def preview_images(self) -> list[Image]:
        """In one order, so that two workers who store them cannot deadlock."""
        images = {each.image.digest: each.image for each in self.previews.values() if each.image}
        return [images[digest] for digest in sorted(images)]

    def images_for(self, name: str) -> tuple[PostImage, ...]:
        prepared = self.previews.get(name)
        return (prepared.attached,) if prepared and prepared.attached else ()

    def rules_for(self, name: str) -> TextRules:
        return TextRules.of(self.channels[name], bool(self.images_for(name)))

    def most_posts(self, name: str) -> int:
        return 1 if self.clip else self.channels[name].thread

    def repeats_earlier(self, text: str) -> bool:
        return any(is_repeat(text, post.text) for post in self.earlier)

    def link_for(self, name: str) -> str:
        """The link as this channel posts it."""
        link = self.links.get(name, self.link)
        if not link or not (utm := self.channels[name].utm):
            return encoded(link)
        own = {} if utm is True else {f"utm_{key.removeprefix('utm_')}": value for key, value in utm.items()}
        source = self.channels[name].utm_source or name
        return encoded(with_parameters(link, {"utm_source": source, "utm_medium": "social"} | own))


@dataclass
class Drafted:
    """Filled in as the work goes, so the cost of a call is kept even when a later one fails."""

    story: Story
    drafts: dict[str, Draft] = field(default_factory=dict)
    replies: list[Reply] = field(default_factory=list)
    prompt_version: str | None = None
    no_article: dict[str, str] = field(default_factory=dict)  # by channel, the reason
