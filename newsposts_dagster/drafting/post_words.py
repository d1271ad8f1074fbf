"""The title and the lead that a story gives to a post, whatever the channel."""

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from newsposts_dagster.core.text import one_line, shorten
from newsposts_dagster.drafting.story import Story
from newsposts_dagster.rules.leads import (
    LONGEST_LEAD,
    Paragraph,
    Surroundings,
    lead_of,
    paragraphs_of,
    repeats,
    whole_text,
    words,
)
from newsposts_dagster.rules.text_blocks import blocks_of, clean_text, without_enclosed_images
from newsposts_dagster.store.entry_texts import EntryText

_NUMBER = re.compile(r"(?<!\w)[vV#№]?\d[!-~]*")
_VERSION_OR_DATE = re.compile(r"\d[.-]\d+[.-]\d|(?<![\w$€£.,])v?\d+\.\d+$|[#№]\d")
_CUT_OFF = re.compile(r"\s*\[?(?:\.{3}|…)\]?$")


@dataclass(frozen=True)
class PostWords:
    titles: tuple[str, ...]  # the fullest first; an untitled entry's text may be had in several lengths
    leads: tuple[str, ...] = ()  # the best first

    @property
    def title(self) -> str:
        return self.titles[-1]

    @property
    def lead(self) -> str:
        return self.leads[0] if self.leads else ""


def words_of_story(story: Story) -> PostWords:
    stored = story.entry
    # One line that was made from markup may run a caption into the text, so it gives no lead.
    text = (stored.text or EntryText()) if stored else EntryText(story.summary)
    content = without_enclosed_images(text.content)
    title, feed_title = clean_text(story.title), clean_text(text.feed_title)
    is_all_in_title = story.title == story.summary and len(blocks_of(text.description)) > 1
    untitled = is_all_in_title or _is_start_of(story.title, story.summary)
    if not untitled and _is_start_of(title, story.page.title):  # the feed has cut it
        title = story.page.title
    about = (stored.author or "", feed_title, stored.other_summaries) if stored else ("", "", [])
    paragraphs = paragraphs_of(text.description, content, Surroundings("" if untitled else title, story.link, *about))
    if not (paragraphs or untitled) and story.page.is_story:
        paragraphs = paragraphs_of(story.page.description, "", Surroundings(title, story.link, *about))
    if untitled:
        return PostWords(_lengths(paragraphs) or (clean_text(story.summary) or story.outlet,))
    found = [lead_of(title, paragraphs)]
    if _says_nothing(title) and not story.clip:
        whole = whole_text(text.description)
        is_lead = whole and not content and not repeats(title, whole) and not _says_nothing(whole)
        if is_lead:  # one line of a dialogue or a verse cannot stand alone
            found = [whole] if "\n" in whole.partition("\n\n")[0] else [whole, *found]
        title = _named(title, feed_title, story)
    return PostWords((title,), tuple(filter(None, found)))


def _is_start_of(title: str, text: str) -> bool:
    """The title is empty, or is this text cut short, as ingest and some CMSs make one for an untitled entry."""
    start = _CUT_OFF.sub("", title)
    return bool(text) and (not title or (start != title and text.startswith(start)))


def _lengths(paragraphs: list[Paragraph]) -> tuple[str, ...]:
    """An untitled entry's text, by whole paragraphs and then by whole sentences."""
    if not paragraphs:
        return ()
    texts = [paragraph.text for paragraph in paragraphs]
    whole = ("\n\n".join(texts[:number]) for number in range(len(texts), 0, -1))
    lengths = dict.fromkeys([*whole, *reversed(paragraphs[0].beginnings)])
    *longer, shortest = lengths
    return (*(text for text in longer if len(text) <= 2 * LONGEST_LEAD), shortest)


def _says_nothing(title: str) -> bool:
    """It is a version, a date or a number, with at most one word such as "Release"."""
    rest = words(_NUMBER.sub("", title))
    return not rest or (len(rest) == 1 and bool(_VERSION_OR_DATE.search(title)))


def _named(title: str, feed_title: str, story: Story) -> str:
    """With the name of the project, the feed or the site."""
    _, project, *_ = [*unquote(urlsplit(story.link).path).strip("/").split("/"), ""]  # a forge's /owner/project
    if project and re.search(rf"(?<![\w-]){re.escape(project)}(?![\w-])", f"{feed_title} {story.page.title}"):
        if project not in title:
            return f"{one_line(project)} {title}".strip()
        return title
    name = feed_title or story.outlet
    if not title:
        return shorten(story.page.title, 200) or name
    return title if set(words(name.casefold())) & set(words(title.casefold())) else f"{name}: {title}"
