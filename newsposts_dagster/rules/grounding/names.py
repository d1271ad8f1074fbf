"""Names that the source lacks, and names that stand where it has another."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile

from newsposts_dagster.rules.grounding.dates import is_date_word
from newsposts_dagster.rules.grounding.finding import Finding
from newsposts_dagster.rules.grounding.language import ENGLISH, GERMAN
from newsposts_dagster.rules.grounding.vocabulary import NOT_NAMES, PLACES, TITLES
from newsposts_dagster.rules.grounding.words import FILLER_STEMS, Text, Word, agreement, content

_PLACES = {name: line.split() for line in PLACES.splitlines() for name in line.split()}
_ALSO_PLAIN_WORDS = ("us", "polish", "turkey", "china", "kiwi")
_OPENS_PHRASE = re.compile(r"""[:;"“‘'«„(\[—–*]\W*$|\s-\s+$""")
_LIKE_PLAIN_WORD = re.compile(r"(?:s|ing|ly|ed|ion|ment|ity|ance|ence|ship|ful|al|ive|ure|work)$")


def _opens(text: Text, word: Word) -> bool:
    """Whether any word would take a capital here."""
    if not (before := text.before(word, 1)):
        return True
    return bool(_OPENS_PHRASE.search(text.text[before[0].end : word.start])) or before[0].text.endswith(".")


def _in_title_case(text: Text, word: Word) -> bool:
    """Whether its sentence, or its side of a colon, capitalises every word that matters."""
    sentence = text.sentences[word.sentence]
    colon = text.text.find(":", sentence[0].start, sentence[-1].end)
    words = [x for x in sentence if x.is_content and x.text[0].isalpha() and (x.start < colon) == (word.start < colon)]
    plain = [x for x in words if not x.is_capitalised and text.text[x.start - 1 : x.start] != "-"]
    return len(words) > 1 and not plain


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


def _is_known(draft: Text, word: Word, source: Text) -> bool:
    name = word.folded
    if name in _PLACES:
        others = (x for x in _PLACES[name] if x != "us")
        is_us = "us" in _PLACES[name] and any(_is_place(x) for x in source.places.get("us", ()))
        return is_us or any(f" {x.replace('-', ' ')}" + " " * (len(x) < 5) in source.phrase for x in others)
    if word.stem in source.places or (len(name) > 4 and name in source.phrase.replace(" ", "")):
        return True
    # "Leeds-born" and "Londoners", or an inflected name.
    root = name[: max(4, len(name) - 3)]
    if len(name) > 4 and any(x.folded.startswith(root) and abs(len(x.folded) - len(name)) < 5 for x in source.words):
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


def _is_name_in(text: Text, word: Word) -> bool:
    """Whether the text always capitalises it."""
    return _may_be_name(word) and all(other.is_capitalised for other in text.places[word.stem])


def _fit(draft: Text, word: Word, source: Text, place: Word) -> int:
    """How many content words in a row, on both sides, are the same around the word and the place."""
    before = agreement(draft.before(word, 6), source.before(place, 6))
    return len(content([*before, *agreement(draft.after(word, 6), source.after(place, 6))]))


def _rival(draft: Text, word: Word, source: Text) -> tuple[int, Word | None]:
    """The source's other name that best fits where the word stands, and its fit."""
    places = [x for y in draft.after(word, 1) for z in source.places.get(y.stem, ()) for x in source.before(z, 1)]
    places += [x for y in draft.before(word, 1) for z in source.places.get(y.stem, ()) for x in source.after(z, 1)]
    rivals = [(_fit(draft, word, source, x), x) for x in places if x.stem != word.stem and _is_name_in(source, x)]
    return max(rivals, key=lambda rival: rival[0], default=(0, None))


def _is_name(draft: Text, word: Word, source: Text, language: str) -> bool:
    if language == ENGLISH and _is_place(word):
        return True
    if any(x.isupper() for x in word.text[1:]) and not word.text.isupper():  # "OpenAI"
        return True
    if word.text.isupper() and (len(word.text) > 5 or word.stem in FILLER_STEMS):  # shouting
        return False
    titled = _in_title_case(draft, word)
    if not titled and not _opens(draft, word) and (language != GERMAN or word.text.isupper()):
        return True
    # Here the capital says nothing, so the word must stand in the place of one of the source's names.
    if language != ENGLISH or word.stem in FILLER_STEMS:
        return False
    fit, rival = _rival(draft, word, source)
    if rival is None or rival.stem in draft.places or (_in_title_case(source, rival) and not _opens(source, rival)):
        return False
    return fit >= (3 if _LIKE_PLAIN_WORD.search(word.folded) else 2 if titled or _opens(source, rival) else 1)


def check_names(draft: Text, source: Text, language: str) -> Iterator[Finding]:
    unknown = [
        word
        for word in draft.words
        if _may_be_name(word) and not _is_known(draft, word, source) and _is_name(draft, word, source, language)
    ]
    for _, run in groupby(enumerate(unknown), lambda pair: (pair[1].index - pair[0], pair[1].clause)):
        words = [word for _, word in run]
        yield Finding(f'the name "{draft.span(words)}" is not in the source', words[0].start, words[-1].end)


def _same_bearer(source: Text, one: Word, other: Word) -> bool:
    """Whether two words name one place, or are parts of one name, such as a first name and a surname."""
    return other.folded in _PLACES.get(one.folded, ()) or any(
        near.stem == other.stem and near.clause == place.clause
        for place in source.places[one.stem]
        for side in (source.before(place, 3), source.after(place, 3))
        for near in takewhile(lambda word: word.is_capitalised, side)
    )


def check_swapped_names(draft: Text, source: Text) -> Iterator[Finding]:
    for word in draft.words:
        places = source.places.get(word.stem, [])
        if places and _may_be_name(word) and _is_name_in(source, places[0]):
            fit, rival = _rival(draft, word, source)
            own = max(_fit(draft, word, source, place) for place in places)
            if (
                rival
                and fit >= own + 2
                and (len(source.places[rival.stem]) > 1 or not _opens(source, rival))
                and not _same_bearer(source, word, rival)
            ):
                yield Finding(f'the source has "{rival.text}" here, not "{word.text}"', word.start, word.end)
