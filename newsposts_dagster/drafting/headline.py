"""The drafter that needs no model: title, lead and link, laid out by the channel's template and fitted to it."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.drafts import make_draft
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.content.draft import HEADLINE, Draft
from newsposts_dagster.content.post_parts import PostImage
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.drafting.story import Story
from newsposts_dagster.rules.leads import Surroundings, lead_of, paragraphs_of
from newsposts_dagster.rules.sentences import Stop, clause_ends, cuts, stops, unspaced_cuts


def lead_sentence(title: str, text: str) -> str | None:
    """From plain text."""
    return lead_of(title, paragraphs_of(text, "", Surroundings(title))) or None


def headline_draft(
    story: Story, channel: Channel, notes: Sequence[str] = (), images: Sequence[PostImage] = ()
) -> Draft:
    rules, words = TextRules.of(channel, bool(images)), story.words

    def post(title: str, lead: str = "") -> str:
        return rules.laid_out(channel.template, title, lead, story.link)

    choices = (story.summary, *words.leads) if story.clip and story.summary else words.leads
    with_lead = filter(rules.fits, (post(words.title, lead) for lead in choices))
    whole = filter(rules.fits, map(post, words.titles))
    text = next(with_lead, None) or next(whole, None)
    if text and story.repeats_earlier(text):  # it has no new angle to offer, but need not say the same words
        others = filter(rules.fits, map(post, words.titles))  # a lead often makes no sense without its headline
        text = next((other for other in others if not story.repeats_earlier(other)), text)
    if story.earlier:
        notes = [*notes, "these are the source's own words, so give the post a new angle"]
    if text is None:
        text = post(_shortened(words.title, lambda title: rules.fits(post(title))))
        notes = [*notes, "the headline is too long for this channel, so its end is left out"]
    source_text = f"{story.source_text}\n\n{channel.template or ''}"  # the newsroom's own words need no source
    return make_draft(
        channel,
        text,
        link=story.link,
        replies=rules.with_link_reply(text, [], story.link),
        images=images,
        source_text=source_text,
        drafter=HEADLINE,
        notes=notes,
    )


def _shortened(title: str, fits: Callable[[str], bool]) -> str:
    """At the end of a sentence, a clause or a word: the first of those that keeps most of what fits."""

    def longest(ends: Sequence[int], ending: str) -> str:
        def cut(end: int) -> str:
            return title[:end].rstrip(" ,;:–—-、，：；([“„«|") + ending

        fitting = ends[: bisect_left(ends, True, key=lambda end: not fits(cut(end)))]
        return next((cut(end) for end in reversed(fitting) if cut(end) != ending and fits(cut(end))), "")

    sentences = [end for end, stop in stops(title) if stop is Stop.SURE]
    choices = [longest(sentences, ""), *(longest(ends(title), "…") for ends in (clause_ends, cuts, unspaced_cuts))]
    if not (most := max(map(len, choices))):
        raise Refused("not even the first word of the headline fits")
    return next(choice for choice in choices if len(choice) > 0.6 * most)
