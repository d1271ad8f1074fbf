"""Months and weekdays, and the day that goes with a month. Years are numbers like any other."""

import re
from collections.abc import Iterator

from newsposts_dagster.rules.finding import Finding
from newsposts_dagster.rules.grounding.words import Prose, Word

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {form: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for form in (name, name[:3], name[:4])}
_DAY_NAMES = "monday tuesday wednesday thursday friday saturday sunday"
_WEEKDAYS = frozenset(_DAY_NAMES.split())
_LEADS_TO_MONTH = ("in", "since", "until", "by", "last", "next", "from", "of", "early", "late", "mid")
_DAY_BEFORE = re.compile(r"(?<![\d.,:])(\d{1,2})(?:st|nd|rd|th)? (?:of )?$")
_DAY_AFTER = re.compile(r"\.? (\d{1,2})(?:st|nd|rd|th)?\b(?![.,:]\d|%)")
_IN_DIGITS = re.compile(r"\b\d{4}-(\d\d)-(\d\d)|\b(\d\d?)[/.](\d\d?)[/.]\d{2,4}\b")


def _day(text: Prose, month: Word) -> int | None:
    found = _DAY_BEFORE.search(text.text[max(0, month.start - 10) : month.start])
    found = found or _DAY_AFTER.match(text.text, month.end)
    return int(found[1]) if found else None


def months(text: Prose) -> Iterator[tuple[int, Word]]:
    for word in text.words:
        if month := _MONTHS.get(word.folded):
            is_plain = len(word.folded) > 3 and word.folded != "march" and word.folded in _MONTH_NAMES.split()
            led = any(other.folded in _LEADS_TO_MONTH for other in text.before(word, 1))
            if is_plain or led or (word.is_capitalised and _day(text, word)):  # not "may", "march" or "Jan Novak"
                yield month, word


def _in_range(day: int, source: Prose) -> bool:
    return bool(re.search(rf"\b{day}(?:st|nd|rd|th)? ?(?:-|–|to|and) ?\d|\d ?(?:-|–|to|and) ?{day}\b", source.text))


def check_dates(draft: Prose, source: Prose) -> Iterator[Finding]:
    dates = {
        (_MONTHS[word.folded], _day(source, word))
        for word in source.words
        if word.folded in _MONTHS and (word.is_capitalised or word.folded != "may")
    }
    dates |= {(month, _day(source, word)) for month, word in months(source)}
    for match in _IN_DIGITS.finditer(source.text):
        first, second = (int(number) for number in match.groups() if number)
        dates |= {(first, second)} if match[1] else {(first, second), (second, first)}
    for month, word in months(draft):
        days = {day for theirs, day in dates if theirs == month}
        day = _day(draft, word)
        if not days:
            yield Finding(f'the month "{word.text}" is not in the source', word.start, word.end)
        elif day and day not in days and None not in days and str(day) in source.places and not _in_range(day, source):
            yield Finding(f"the source has another day in {word.text} than {day}", word.start, word.end)
    for word in draft.words:
        if (name := word.folded.removesuffix("s")) in _WEEKDAYS:
            greeting = any(other.folded == "happy" for other in draft.before(word, 1))
            if not greeting and not re.search(rf" (?:{name}s?|{name[:3]}|{name[:4]}) ", source.phrase):
                yield Finding(f'the day "{word.text}" is not in the source', word.start, word.end)


def is_date_word(word: Word) -> bool:
    return word.folded in _MONTHS or any(day.startswith(word.folded[:-1]) for day in _WEEKDAYS if len(word.folded) > 2)
