"""Names that the source lacks, and names that stand where it has another."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile

from newsposts_dagster.rules.finding import Finding
from newsposts_dagster.rules.grounding.dates import is_date_word
from newsposts_dagster.rules.grounding.language import ENGLISH, GERMAN
from newsposts_dagster.rules.grounding.spellings import only_look_alike
from newsposts_dagster.rules.grounding.word_lists import NOT_NAMES, PLACES, SHORT_NAMES, TITLES
from newsposts_dagster.rules.grounding.words import COMMON_STEMS, Prose, Word, agreement, content, stem

_PLACE_LINES = [(names.split(), parts.split()) for names, _, parts in (x.partition(":") for x in PLACES.splitlines())]
_PLACES = {name: names + parts for names, parts in _PLACE_LINES for name in names}
_ALSO_PLAIN_WORDS = ("us", "polish", "turkey", "china", "kiwi")
_LEADS_TO_DESCRIPTION = ("of", "from", "in", "at", "for", "with")
_LONGEST_TITLE = 30  # words
_OPENS_PHRASE = re.compile(r"""[:;"“‘'«„(\[—–*]\W*$|\s-\s+$""")
_LIKE_PLAIN_WORD = re.compile(r"(?:s|ing|ly|ed|ion|ment|ity|ance|ence|ship|ful|al|ive|ure|work)$")


def _opens(text: Prose, word: Word) -> bool:
    """Whether any word would take a capital here."""
    if not (before := text.before(word, 1)):
        return True
    return bool(_OPENS_PHRASE.search(text.text[before[0].end : word.start])) or before[0].text.endswith(".")


def _in_title_case(text: Prose, word: Word) -> bool:
    """Whether its sentence, or its side of a colon, capitalises every word that matters."""
    sentence = text.sentences[word.sentence]
    colon = text.text.find(":", sentence[0].start, sentence[-1].end)
    near = [*text.before(word, _LONGEST_TITLE), word, *text.after(word, _LONGEST_TITLE)]
    words = [x for x in near if x.text[0].isalpha() and (x.start < colon) == (word.start < colon)]
    words = [x for x in words if x.is_capitalised or (x.is_content and not _is_suffix(text, x))]
    telling = [x for x in words if x.is_content or not _opens(text, x)]
    return len(telling) > 1 and all(x.is_capitalised for x in words)


def _is_suffix(text: Prose, word: Word) -> bool:
    """As in "Follow-up", "18m" or "$5/mo"."""
    return bool(re.fullmatch(r"[-/\d]", text.text[word.start - 1 : word.start]))


def _is_place(word: Word) -> bool:
    plain = word.folded in _ALSO_PLAIN_WORDS and not (
        word.text.isupper() if word.folded == "us" else word.is_capitalised
    )
    return word.folded in _PLACES and not plain


def _may_be_name(word: Word) -> bool:
    if _is_place(word):
        return True
    ordinary = word.folded in NOT_NAMES or word.folded in TITLES or is_date_word(word)
    return word.is_capitalised and word.is_content and len(word.text) > 1 and not ordinary


def _is_mixed_case(word: Word) -> bool:
    """As "OpenAI" is."""
    return any(x.isupper() for x in word.text[1:]) and not word.text.isupper()


def _is_known(draft: Prose, word: Word, source: Prose) -> bool:
    name = word.folded
    if name in _PLACES:
        others = (x for x in _PLACES[name] if x != "us")
        is_us = "us" in _PLACES[name] and any(_is_place(x) for x in source.places.get("us", ()))
        return is_us or any(f" {x.replace('-', ' ')}" + " " * (len(x) < 5) in source.phrase for x in others)
    if name in SHORT_NAMES and f" {SHORT_NAMES[name]}" in source.phrase:
        return True
    if word.stem in source.places or (len(name) > 4 and name in source.phrase.replace(" ", "")):
        return True
    # "Leeds-born" and "Londoners", or an inflected name.
    root = name[: max(4, len(name) - 3)]
    if (
        len(name) > 4
        and not _is_mixed_case(word)
        and any(x.folded.startswith(root) and abs(len(x.folded) - len(name)) < 5 for x in source.words)
    ):
        return True
    if not word.text[1:].islower() and len(name) < 6:
        is_unit = any(x.text[0].isdigit() and x.clause == word.clause for x in draft.before(word, 1))
        if is_unit and len(name) < 4:  # "320 MW"
            return True
        if _is_mixed_case(word) and name in "".join(x.folded[:1] for x in source.words):  # "BoC"
            return True
    if (acronym := re.sub(r"['’]?s$|\.", "", word.text)).isupper():
        letters = acronym.lower()
        return any(
            letters in _initials(words) for words in (source.words, [x for x in source.words if x.is_capitalised])
        )
    spelled_out = [*reversed(list(takewhile(_may_be_name, draft.before(word, 3)))), word]
    spelled_out += takewhile(_may_be_name, draft.after(word, 3))
    return len(spelled_out) > 1 and any(x.text.isupper() for x in source.places.get(_initials(spelled_out), ()))


def _initials(words: Sequence[Word]) -> str:
    return "".join(word.folded[:1] if word.is_capitalised else " " for word in words if word.is_content)


def _is_name_in(text: Prose, word: Word) -> bool:
    """Whether the text always capitalises it."""
    return _may_be_name(word) and all(other.is_capitalised for other in text.places[word.stem])


def _fit(draft: Prose, word: Word, source: Prose, place: Word) -> int:
    """How many content words in a row, on both sides, are the same around the word and the place."""
    before = agreement(draft.before(word, 6), source.before(place, 6))
    return len(content([*before, *agreement(draft.after(word, 6), source.after(place, 6))]))


def _rival(draft: Prose, word: Word, source: Prose) -> tuple[int, Word | None]:
    """The source's other name that best fits where the word stands, and its fit."""
    places = [x for y in draft.after(word, 1) for z in source.places.get(y.stem, ()) for x in source.before(z, 1)]
    places += [x for y in draft.before(word, 1) for z in source.places.get(y.stem, ()) for x in source.after(z, 1)]
    rivals = [(_fit(draft, word, source, x), x) for x in places if x.stem != word.stem and _is_name_in(source, x)]
    return max(rivals, key=lambda rival: rival[0], default=(0, None))


def _is_aside(draft: Prose, word: Word, source: Prose) -> bool:
    """Whether it stands in a remark to the reader that takes nothing from the story, where jargon is at home."""
    near = [*draft.before(word, _LONGEST_TITLE)[::-1], word, *draft.after(word, _LONGEST_TITLE)]
    is_jargon = word.text.isupper() or _is_mixed_case(word)
    return is_jargon and draft.addresses_reader(near) and (content(near) - COMMON_STEMS).isdisjoint(source.places)


def _is_name(draft: Prose, word: Word, source: Prose, language: str) -> bool:
    if language == ENGLISH and _is_place(word):
        # A source that names no country leaves its own unsaid, as in "US regulators".
        describes = any(x.is_content and x.clause == word.clause and x.text.islower() for x in draft.after(word, 1))
        return not describes or any(_is_place(x) for name in _PLACES for x in source.places.get(stem(name), ()))
    if _is_aside(draft, word, source):
        return False
    if _is_mixed_case(word):
        return True
    if word.text.isupper() and (len(word.text) > 5 or word.stem in COMMON_STEMS):  # shouting
        return False
    titled = _in_title_case(draft, word)
    if not titled and not _opens(draft, word) and (language != GERMAN or word.text.isupper()):
        return True
    # Here the capital says nothing, so the word must stand in the place of one of the source's names.
    if language != ENGLISH or word.stem in COMMON_STEMS or draft.text.startswith((",", "!", ":"), word.end):
        return False
    fit, rival = _rival(draft, word, source)
    if rival is None or rival.stem in draft.places or (_in_title_case(source, rival) and not _opens(source, rival)):
        return False
    return fit >= (3 if _LIKE_PLAIN_WORD.search(word.folded) else 2 if titled or _opens(source, rival) else 1)


def check_names(draft: Prose, source: Prose, language: str) -> Iterator[Finding]:
    unknown = [
        word
        for word in draft.words
        if _may_be_name(word) and not _is_known(draft, word, source) and _is_name(draft, word, source, language)
    ]
    for _, run in groupby(enumerate(unknown), lambda pair: (pair[1].index - pair[0], pair[1].clause)):
        words = [word for _, word in run]
        yield Finding(f'the name "{draft.span(words)}" is not in the source', words[0].start, words[-1].end)


def _same_bearer(source: Prose, one: Word, other: Word) -> bool:
    """Whether two words name one place, or are parts of one name, such as a first name and a surname."""
    return other.folded in _PLACES.get(one.folded, ()) or any(
        near.stem == other.stem and near.clause == place.clause
        for place in source.places[one.stem]
        for side in (source.before(place, 3), source.after(place, 3))
        for near in takewhile(lambda word: word.is_capitalised, side)
    )


def _describes(source: Prose, place: Word, bearers: Sequence[Word]) -> bool:
    """As "of Lexington Park" does "Dawn Williams", who is still the subject of what follows."""
    lead = next((word for word in source.before(place, 6) if not word.is_capitalised and word.folded != "the"), None)
    follows = any(bearer.sentence == place.sentence and bearer.index < place.index for bearer in bearers)
    return follows and lead is not None and lead.folded in _LEADS_TO_DESCRIPTION


def _is_evident_name(text: Prose, word: Word) -> bool:
    is_first_name = any(x.is_capitalised and x.clause == word.clause for x in text.after(word, 1))
    return _is_place(word) or (not _in_title_case(text, word) and (is_first_name or not _opens(text, word)))


def check_look_alike_names(draft: Prose, source: Prose) -> Iterator[Finding]:
    """A name that the source lacks, a letter or two from one that it has and the draft lacks."""
    ours, theirs = (
        [word for word in text.words if word.is_capitalised and f" {word.folded} " not in other.phrase]
        for text, other in ((draft, source), (source, draft))
    )
    for word in filter(_may_be_name, ours):
        for rival in theirs:
            if (
                only_look_alike(word.folded, rival.folded)
                and rival.folded not in _PLACES.get(word.folded, ())
                and _is_name_in(source, rival)
                and _is_meant_as(draft, word, source, rival)
            ):
                yield Finding(f'the source has "{rival.text}", not "{word.text}"', word.start, word.end)
                break


def _is_meant_as(draft: Prose, word: Word, source: Prose, rival: Word) -> bool:
    """Where any word would have a capital, it must stand in the other's place."""
    evident = [_is_evident_name(draft, word), _is_evident_name(source, rival)]
    return all(evident) or _fit(draft, word, source, rival) >= (1 if any(evident) else 3)


def check_swapped_names(draft: Prose, source: Prose) -> Iterator[Finding]:
    for word in draft.words:
        places = source.places.get(word.stem, [])
        if places and _may_be_name(word) and _is_name_in(source, places[0]):
            fit, rival = _rival(draft, word, source)
            own = max(_fit(draft, word, source, place) for place in places)
            if (
                rival
                and fit >= own + 2
                and rival.stem not in draft.places  # with both in the draft, it may only have changed their order
                and (len(source.places[rival.stem]) > 1 or not _opens(source, rival))
                and not _same_bearer(source, word, rival)
                and not _describes(source, rival, places)
            ):
                yield Finding(f'the source has "{rival.text}" here, not "{word.text}"', word.start, word.end)
