"""The drafter that needs no model: title, lead sentence and link, fitted to the channel."""

import re
from collections.abc import Iterator, Sequence

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.drafts import make_draft
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.content.draft import HEADLINE, Draft
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.drafting.story import Story
from newsposts_dagster.rules.links import find_links

# A full stop after an initial or a title such as "Dr." does not end the sentence.
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|Jr|No|vs|Mt|Lt))(?<!\b(?:Mrs|Inc|Ltd|Gov|Sen|Rep|Gen|Col|Jan|Feb|Aug|Oct|Nov|Dec))"
    r"(?<!\b(?:Prof|Corp|Sept))(?<!\.)[.!?][\"”’']?(?=\s+[^a-z]|$)|[。！？]"
)


def lead_sentence(title: str, text: str) -> str | None:
    end = _SENTENCE_END.search(text)
    lead = text[: end.end()] if end else ""
    repeats_title = lead.casefold().startswith(title.casefold().rstrip(".…"))
    return lead if lead and not repeats_title and not find_links(lead) else None


def _bodies(story: Story) -> Iterator[str]:
    """From the fullest to the shortest."""
    title = story.title or story.link
    if story.clip and story.summary:
        yield f"{title}\n\n{story.summary}"
    if lead := lead_sentence(story.title, story.summary):
        yield f"{title}\n\n{lead}"
    yield title
    breaks = [match.start() for match in re.finditer(r"\s+|(?<=[\u2e80-\ud7af])", title)]
    for end in [*reversed(breaks), *range(breaks[0] if breaks else len(title), 0, -1)]:
        yield title[:end].rstrip(" ,;:–—-") + "…"


def headline_draft(story: Story, channel: Channel, notes: Sequence[str] = ()) -> Draft:
    rules = TextRules.of(channel)
    problems: list[str] = []
    for body in _bodies(story):
        text = rules.finish(rules.without_spare_hashtags(body), story.link)
        if not (problems := rules.problems(text, story.link)):
            return make_draft(
                channel, text, link=story.link, source_text=story.source_text, drafter=HEADLINE, notes=notes
            )
    raise Refused(f"no part of the headline fits ({'; '.join(problems)})")
