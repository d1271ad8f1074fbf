"""Chooses the checks that suit the two texts' languages, and runs them."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache

from newsposts_dagster.rules.finding import Finding, without_overlaps
from newsposts_dagster.rules.grounding.addresses import check_addresses
from newsposts_dagster.rules.grounding.dates import check_dates
from newsposts_dagster.rules.grounding.language import ENGLISH, may_be_english, shared_language
from newsposts_dagster.rules.grounding.names import check_look_alike_names, check_names, check_swapped_names
from newsposts_dagster.rules.grounding.numbers import check_magnitudes, check_numbers
from newsposts_dagster.rules.grounding.quotes import check_quotes
from newsposts_dagster.rules.grounding.translated_numbers import check_translated_numbers
from newsposts_dagster.rules.grounding.words import Prose
from newsposts_dagster.rules.links_and_mentions import blank

_HASHTAG = re.compile(r"(?<![A-Za-z0-9&])[#＃]\d*[^\W\d]\w*")
_LINE = re.compile(r"\S(?:.*\S)?")
_ENGLISH_CHECKS = (check_magnitudes, check_dates, check_look_alike_names, check_swapped_names)

_read_source = lru_cache(maxsize=8)(Prose)  # one source serves a draft for each channel


def _copied_lines(prose: str, source: str, spans: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Lines that repeat the opening of a line of the source, as a headline does, even cut inside a word."""
    theirs = sorted(" ".join(line.split()) + " " for line in blank(source, spans).splitlines())
    for line in _LINE.finditer(prose):
        ours = " ".join(line[0].removesuffix("…").split()) + ("" if line[0].endswith("…") else " ")
        at = bisect_left(theirs, ours)
        if ours and at < len(theirs) and theirs[at].startswith(ours):
            yield line.span()


def _hashtags(text: str) -> list[tuple[int, int]]:
    return [tag.span() for tag in _HASHTAG.finditer(text)]


def check_grounding(claim: str, source: str, link: str | None = None) -> list[Finding]:
    """`link` is the story's own, which a draft may always hold."""
    findings, addresses = check_addresses(claim, source, link)
    prose = blank(claim, addresses)
    prose = blank(prose, _hashtags(prose))
    draft = Prose(blank(prose, _copied_lines(prose, source, _hashtags(source))))
    if draft.words:
        story = _read_source(source)
        if language := shared_language(Prose(prose), story):
            findings += [*check_quotes(draft, story), *check_numbers(draft, story, english=language == ENGLISH)]
            if language == ENGLISH:
                findings += [finding for check in _ENGLISH_CHECKS for finding in check(draft, story)]
            findings += check_names(draft, story, language)
        else:
            findings += check_translated_numbers(draft, story, from_english=may_be_english(story))
    return without_overlaps(findings)
