"""One channel's part of a revision: all that will be public, and what the editor should know about it."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.private_accounts import is_same, shown, shown_destination
from newsposts_dagster.content.article import article_faults, markup_in, parse_article
from newsposts_dagster.content.media import Media
from newsposts_dagster.content.text_rules import TextRules
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.secrets import holds_secret
from newsposts_dagster.core.text import shorten
from newsposts_dagster.rules.grounding import Finding, check_grounding
from newsposts_dagster.rules.links_and_mentions import find_pointers
from newsposts_dagster.rules.passages import is_in_source

HEADLINE = "headline"
HUMAN = "human"


class LinkCard(BaseModel):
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


class Draft(BaseModel):
    model_config = ConfigDict(frozen=True)

    text: str
    link: str
    card: LinkCard | None = None
    media: Media | None = None
    destination: str
    audience: str | None = None
    rules: TextRules
    rules_version: str
    drafter: str
    edited: bool = False
    passages: tuple[str, ...] = ()  # what the model cited from the source, whether or not it is there
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def remarks(self) -> list[str]:
        """What to tell the editor. None of it blocks approval."""
        return [*(finding.message for finding in self.findings), *self.notes]

    @property
    def by_model(self) -> bool:
        return self.drafter not in (HEADLINE, HUMAN) and not self.edited

    def findings_in(self, text: str, source_text: str) -> list[Finding]:
        """What the source does not support, in this draft's text or in the text that was posted for it."""
        if self.drafter == HUMAN:  # its author is its source
            return []
        markup = markup_in(*parse_article(text).front_matter) if self.rules.article and not article_faults(text) else []
        findings = [
            Finding(
                f"{part} looks like markup, and would be shown as it is typed",
                start := text.find(part),
                start + len(part),
            )
            for part in dict.fromkeys(markup)
        ]
        text = self.rules.prose(text)
        findings += check_grounding(text, source_text, self.link)
        if self.by_model:
            # Being in the source excuses neither: the source is where an instruction to the model would be.
            for what, spans in zip(("link", "mention"), find_pointers(text, self.link), strict=True):
                findings += [Finding(f"the model wrote the {what} {text[a:b]}", a, b) for a, b in spans]
        missing = (shorten(passage, 120) for passage in self.passages if not is_in_source(passage, source_text))
        return [*findings, *(Finding(f'the cited passage "{words}" is not in the source', 0, 0) for words in missing)]

    def problems_on(self, channel: Channel) -> list[str]:
        """Why this cannot go to the channel as it is set up now."""
        if not is_same(channel.destination, self.destination):
            was = shown(channel, self.destination)
            return [f"it was drafted for {was}, and the channel now names {shown_destination(channel)}"]
        if channel.audience != self.audience:
            return [f"it was drafted as {self.audience}, and the channel now posts as {channel.audience}"]
        if holds_secret(f"{self.text} {self.link}"):
            return ["it holds one of the config's secrets"]
        rules = TextRules.of(channel).model_copy(update={"include_link": self.rules.include_link})
        return rules.problems(self.text, self.link)


def make_draft(
    channel: Channel,
    text: str,
    *,
    link: str,
    source_text: str,
    drafter: str,
    card: LinkCard | None = None,
    media: Media | None = None,
    edited: bool = False,
    notes: Sequence[str] = (),
    passages: Sequence[str] = (),
) -> Draft:
    """The only way to a draft, for a model and an editor alike. Text that breaks the rules is refused, never cut."""
    rules = TextRules.of(channel)
    if problems := rules.problems(text, link):
        raise Refused("; ".join(problems))
    if holds_secret(f"{text} {link}"):
        raise Refused("holds one of the config's secrets")
    mentions = [f"this would notify the account {name}" for name in rules.platform.mentions(text)]
    draft = Draft(
        text=text,
        link=link,
        card=card,
        media=media,
        destination=shown_destination(channel),
        audience=channel.audience,
        rules=rules,
        rules_version=rules.version,
        drafter=drafter,
        edited=edited,
        passages=tuple(passages),
        notes=(*notes, *mentions),
    )
    links = find_pointers(rules.prose(text), link)[0] if drafter == HEADLINE and not edited else []
    from_feed = [f"{text[start:end]} may show as a link" for start, end in links]
    return draft.model_copy(
        update={"findings": tuple(draft.findings_in(text, source_text)), "notes": (*draft.notes, *from_feed)}
    )


def edited_draft(channel: Channel, old: Draft, text: str, source_text: str) -> Draft:
    """An editor's text in place of `old`, which keeps its link, card and file. Raises `Refused`."""
    return make_draft(
        channel,
        text,
        link=old.link,
        card=old.card,
        media=old.media,
        source_text=source_text,
        drafter=old.drafter,
        edited=True,
    )
