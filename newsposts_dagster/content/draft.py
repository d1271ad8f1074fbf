"""One channel's part of a revision: all that will be public, and what the editor should know about it."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from newsposts_dagster.content.article import Article, article_faults, markup_in, parse_article, prose_of
from newsposts_dagster.content.media import Media
from newsposts_dagster.content.post_parts import Edit, Mention, PostImage
from newsposts_dagster.core.text import shorten
from newsposts_dagster.rules.finding import Finding, Verdict
from newsposts_dagster.rules.links import links_to
from newsposts_dagster.rules.links_and_mentions import SILENCER, blank, find_links_and_mentions
from newsposts_dagster.rules.passages import is_in_source, locate

# A draft's `drafter` is one of these, or a model's name.
HEADLINE = "headline"
HUMAN = "human"

DraftKind = Literal["post", "article", "clip"]
LinkPlace = Literal["text", "card", "reply"]

PART_BREAK = "\n\n"


class StoredRules(BaseModel):
    """The text rules that a draft was made under, so a later change of config cannot make it look wrong.

    `channels.text_rules.TextRules` applies them.
    """

    model_config = ConfigDict(frozen=True)

    kind: str  # the platform that counts the length
    limit: int
    reply_limit: int | None = None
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
    spare_card: LinkPreview | None = None  # not sent: the link preview that comes back if the images are removed
    media: Media | None = None
    replies: tuple[str, ...] = ()  # the rest of a thread, or comments. Each answers the one before
    images: tuple[PostImage, ...] = ()  # on the first post, in place of a link preview
    warning: str | None = None  # a content warning, on every part
    mentions: tuple[Mention, ...] = ()
    mentioned_names: tuple[str, ...] = ()  # a handle has taken the place of each, and `senior_for` must still see it
    destination: str
    audience: str | None = None
    rules: StoredRules
    kind: DraftKind = Field(default_factory=_kind_of_older_draft)
    rules_version: str
    drafter: str
    edited: bool = False
    passages: tuple[str, ...] = ()  # what the model cited from the source, whether or not it is there
    findings: tuple[Finding, ...] = ()
    check: Literal["waiting", "done", "failed"] | None = None  # the verifier's. None if it is not meant to read this
    check_failure: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def article(self) -> Article | None:
        return parse_article(self.text) if self.kind == "article" else None

    @property
    def parts(self) -> tuple[str, ...]:
        """The post's text, then each reply's."""
        return (self.text, *self.replies)

    @property
    def whole_text(self) -> str:
        """Findings give their offsets in this."""
        return PART_BREAK.join(self.parts)

    def part(self, number: int) -> Self:
        """One post of a thread, as its channel is given it. The first is 0."""
        text = self.parts[number]
        has_link = links_to(text, self.link) if number or self._link_is_in_a_reply else True
        own: dict[str, Any] = {"text": text, "replies": (), "link": self.link if has_link else ""}
        if number:
            own |= {"card": None, "media": None, "images": ()}
        return self.model_copy(update=own) if self.replies else self

    def is_changed_by(self, change: str | Edit) -> bool:
        edit = Edit.of(change)
        card_image = (self.card.image, self.card.alt) if self.card and self.card.image else "remove"
        new_image = edit.card_image
        return (
            edit.parts_after(self.parts) != list(self.parts)
            or (edit.images is not None and _shown(edit.images) != _shown(self.images))
            or (edit.warning is not None and edit.warning != (self.warning or ""))
            or (
                new_image is not None
                and card_image != (new_image if isinstance(new_image, str) else _shown([new_image])[0])
            )
        )

    def findings_on(self, number: int) -> list[Finding]:
        """Those in one part, with their offsets in it. One that names no words belongs to the first."""
        start = sum(len(text) + len(PART_BREAK) for text in self.parts[:number])
        end = start + len(self.parts[number])
        return [
            replace(each, start=each.start - start, end=min(each.end, end) - start)
            for each in self.findings
            if start <= each.start <= end
        ]

    @property
    def _link_is_in_a_reply(self) -> bool:
        return not self.card and any(links_to(text, self.link) for text in self.replies)

    @property
    def link_is_only_in_card(self) -> bool:
        if self.kind != "post" or not (self.rules.include_link and self.link) or self.images:
            return False
        return not (links_to(self.text, self.link) or self._link_is_in_a_reply)

    @property
    def stored_images(self) -> list[str]:
        """The digest of each image that it needs."""
        card = self.card or self.spare_card
        return [*(image.digest for image in self.images), *([card.image] if card and card.image else [])]

    @property
    def remarks(self) -> list[str]:
        """What to tell the editor. None of it blocks approval."""
        return [*(finding.message for finding in self.findings), *self.not_checked_remarks, *self.notes]

    @property
    def not_checked_remarks(self) -> list[str]:
        why = {"waiting": "the verifier has yet to read this edit", "failed": self.check_failure}.get(self.check or "")
        return [f"not checked against the source: {why}"] if why else []

    @property
    def verifier_remarks(self) -> list[str]:
        return [*(finding.message for finding in self.verdict.findings), *self.not_checked_remarks]

    @property
    def prose(self) -> str:
        """What the checks read. It has the offsets of `whole_text`."""
        return prose_of(self.text) if self.kind == "article" else self.whole_text

    @property
    def verdict(self) -> Verdict:
        return Verdict(tuple(finding for finding in self.findings if finding.by_verifier), self.check_failure)

    def with_verdict(self, verdict: Verdict) -> Self:
        findings, why = (*verdict.findings, *self.findings), verdict.not_checked
        return self.model_copy(
            update={"findings": findings, "check": "failed" if why else "done", "check_failure": why}
        )

    def with_check_of(self, old: "Draft") -> Self:
        """For the same prose, made again. Its findings may have moved."""
        text = self.whole_text
        moved = (old.found_again(each, text) or replace(each, start=0, end=0) for each in old.verdict.findings)
        return self.with_verdict(Verdict(tuple(moved), old.check_failure)).model_copy(update={"check": old.check})

    def with_findings_left_from(self, old: "Draft") -> Self:
        """For an edit. What the verifier found stands while its words do, or until it has read the edit."""
        left = filter(None, (old.found_again(finding, self.whole_text) for finding in old.verdict.findings))
        return self.model_copy(update={"findings": (*left, *self.findings)})

    def found_again(self, finding: Finding, text: str) -> Finding | None:
        """One of this draft's findings, placed in another version of its text, if that still has the words."""
        prose = prose_of(text) if self.kind == "article" else text
        span = locate(self.prose[finding.start : finding.end], prose.replace(self.link, " " * len(self.link)))
        return replace(finding, start=span[0], end=span[1]) if span else None

    def to_be_checked(self, verifying: bool, source_text: str) -> Self:
        """Marks an edit for the verifier, unless there is no source but its author."""
        wanted = verifying and source_text and self.drafter != HUMAN
        return self.model_copy(update={"check": "waiting"}) if wanted else self

    @property
    def by_model(self) -> bool:
        return self.drafter not in (HEADLINE, HUMAN) and not self.edited

    def findings_in(self, text: str, source_text: str) -> list[Finding]:
        """What the exact checks find, in this draft's text or in the text that was posted for it."""
        from newsposts_dagster.rules.grounding import check_grounding

        if self.drafter == HUMAN:  # its author is its source
            return []
        findings = []
        if self.kind == "article":
            findings, text = _markup_findings(text), prose_of(text)
        for mention in self.mentions:  # the config's own words need no source
            text = text.replace(mention.text, " " * len(mention.text)) if "@" in mention.text else text
        handles = find_links_and_mentions(text, self.link)[1] if SILENCER in text else []
        silenced = [(start, end) for start, end in handles if SILENCER in text[start:end]]  # and so no danger
        findings += check_grounding(blank(text, silenced), source_text, self.link)
        if self.by_model:
            # Being in the source excuses neither: the source is where an instruction to the model would be.
            for what, spans in zip(("link", "mention"), find_links_and_mentions(text, self.link), strict=True):
                findings += [Finding(f"the model wrote the {what} {text[a:b]}", a, b) for a, b in spans]
        missing = (shorten(passage, 120) for passage in self.passages if not is_in_source(passage, source_text))
        return [*findings, *(Finding(f'the cited passage "{words}" is not in the source', 0, 0) for words in missing)]


def _shown(images: Iterable[PostImage]) -> list[tuple[str, str]]:
    return [(image.digest, image.alt) for image in images]


def _markup_findings(text: str) -> list[Finding]:
    markup = [] if article_faults(text) else markup_in(*parse_article(text).front_matter)
    fault = "looks like markup, and would be shown as it is typed"
    return [Finding(f"{part} {fault}", at := text.find(part), at + len(part)) for part in dict.fromkeys(markup)]
