"""One channel's part of a revision: all that will be public, and what the editor should know about it."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.rules.grounding import Finding, check_grounding

HEADLINE = "headline"


class LinkCard(BaseModel):
    model_config = ConfigDict(frozen=True)

    title: str
    description: str = ""
    image: str | None = None  # the digest of a stored image
    image_url: str | None = None  # where it came from, for showing to editors
    alt: str = ""


class Draft(BaseModel):
    model_config = ConfigDict(frozen=True)

    text: str
    link: str
    card: LinkCard | None = None
    destination: str
    rules: TextRules
    rules_version: str
    drafter: str
    edited: bool = False
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def remarks(self) -> list[str]:
        """What to tell the editor. None of it blocks approval."""
        return [*(finding.message for finding in self.findings), *self.notes]

    def problems_on(self, channel: Channel) -> list[str]:
        """Why this cannot go to the channel as it is set up now."""
        if channel.destination != self.destination:
            return [f"it was drafted for {self.destination}, and the channel now names {channel.destination}"]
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
    edited: bool = False,
    notes: Sequence[str] = (),
) -> Draft:
    """The only way to a draft, for a model and an editor alike. Text that breaks the rules is refused, never cut."""
    rules = TextRules.of(channel)
    if problems := rules.problems(text, link):
        raise Refused("; ".join(problems))
    mentions = [f"this would notify the account {name}" for name in rules.platform.mentions(text)]
    return Draft(
        text=text,
        link=link,
        card=card,
        destination=channel.destination,
        rules=rules,
        rules_version=rules.version,
        drafter=drafter,
        edited=edited,
        findings=tuple(check_grounding(text, source_text, link)),
        notes=(*notes, *mentions),
    )
