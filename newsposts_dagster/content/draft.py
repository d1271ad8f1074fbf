"""One channel's part of a revision: all that will be public, and what the editor should know about it."""

import hashlib
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from newsposts_dagster.content.article import Article, article_faults, markup_in, parse_article, prose_of
from newsposts_dagster.content.media import Media
from newsposts_dagster.core.text import shorten
from newsposts_dagster.rules.finding import Finding
from newsposts_dagster.rules.links import links_to
from newsposts_dagster.rules.links_and_mentions import find_links_and_mentions
from newsposts_dagster.rules.passages import is_in_source

# A draft's `drafter` is one of these, or a model's name.
HEADLINE = "headline"
HUMAN = "human"

DraftKind = Literal["post", "article", "clip"]
LinkPlace = Literal["text", "card"]


class StoredRules(BaseModel):
    """The text rules that a draft was made under, so a later change of config cannot make it look wrong.

    `channels.text_rules.TextRules` applies them.
    """

    model_config = ConfigDict(frozen=True)

    kind: str  # the platform that counts the length
    limit: int
    article: bool = False
    include_link: bool = False
    link_in: LinkPlace = "text"
    tone: str | None = None
    language: str | None = None
    hashtags: tuple[str, ...] = ()
    max_hashtags: int | None = None

    @property
    def version(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:8]


class LinkPreview(BaseModel):
    """A post's link preview, or an article's lead image."""

    model_config = ConfigDict(frozen=True)

    title: str
    description: str = ""
    image: str | None = None  # the digest of a stored image
    image_url: str | None = None  # where it came from, for showing to editors
    alt: str = ""
    credit: str = ""  # for a stock photo: who took it, under which licence, and its page
    licence: str = ""
    credit_url: str | None = None
    hotlink: bool = False  # the photo's provider asks that pages show it from `image_url`

    @property
    def upload(self) -> str | None:
        """The digest of the image, if a platform may be given a copy."""
        return None if self.hotlink else self.image


def _kind_of_older_draft(fields: dict[str, Any]) -> DraftKind:
    """Revisions are immutable, so those stored before drafts had a `kind` cannot be given one."""
    return "clip" if fields["media"] else "article" if fields["rules"].article else "post"


class Draft(BaseModel):
    model_config = ConfigDict(frozen=True)

    text: str
    link: str
    card: LinkPreview | None = None
    media: Media | None = None
    destination: str
    audience: str | None = None
    rules: StoredRules
    kind: DraftKind = Field(default_factory=_kind_of_older_draft)
    rules_version: str
    drafter: str
    edited: bool = False
    passages: tuple[str, ...] = ()  # what the model cited from the source, whether or not it is there
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def article(self) -> Article | None:
        return parse_article(self.text) if self.kind == "article" else None

    @property
    def link_is_only_in_card(self) -> bool:
        return (
            self.kind == "post" and self.rules.include_link and bool(self.link) and not links_to(self.text, self.link)
        )

    @property
    def remarks(self) -> list[str]:
        """What to tell the editor. None of it blocks approval."""
        return [*(finding.message for finding in self.findings), *self.notes]

    @property
    def by_model(self) -> bool:
        return self.drafter not in (HEADLINE, HUMAN) and not self.edited

    def findings_in(self, text: str, source_text: str) -> list[Finding]:
        """What the source does not support, in this draft's text or in the text that was posted for it."""
        from newsposts_dagster.rules.grounding import check_grounding

        if self.drafter == HUMAN:  # its author is its source
            return []
        findings = []
        if self.kind == "article":
            findings, text = _markup_findings(text), prose_of(text)
        findings += check_grounding(text, source_text, self.link)
        if self.by_model:
            # Being in the source excuses neither: the source is where an instruction to the model would be.
            for what, spans in zip(("link", "mention"), find_links_and_mentions(text, self.link), strict=True):
                findings += [Finding(f"the model wrote the {what} {text[a:b]}", a, b) for a, b in spans]
        missing = (shorten(passage, 120) for passage in self.passages if not is_in_source(passage, source_text))
        return [*findings, *(Finding(f'the cited passage "{words}" is not in the source', 0, 0) for words in missing)]


def _markup_findings(text: str) -> list[Finding]:
    markup = [] if article_faults(text) else markup_in(*parse_article(text).front_matter)
    fault = "looks like markup, and would be shown as it is typed"
    return [Finding(f"{part} {fault}", at := text.find(part), at + len(part)) for part in dict.fromkeys(markup)]
