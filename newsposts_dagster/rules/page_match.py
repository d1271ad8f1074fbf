"""Whether words from a page are about a story, in any script and with no dictionary."""

import unicodedata
from bisect import bisect_left
from urllib.parse import unquote, urlsplit

import regex
from rapidfuzz.distance import Prefix

SAME_SUBJECT = 0.5  # share of a headline's or a summary's terms
RELATED = 0.25
STEM = 5  # letters, after which words may differ in their endings
LONGEST_TOPIC = 3 * STEM  # weight of terms: three long words, as in the name of a section or of a wall

_SYLLABLES = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー"
_UNSPACED_LETTERS = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# Scripts without spaces are read as overlapping runs of characters, and so is Korean, whose words take particles.
_RUN = regex.compile(rf"[{_SYLLABLES}]{{2}}|[{_UNSPACED_LETTERS}]{{3}}")
_WORD = rf"\d+(?:[.,]\d+)*|[[\p{{L}}\p{{M}}]--[{_SYLLABLES}{_UNSPACED_LETTERS}]]{{3,}}"
_TERM = regex.compile(rf"(?=({_RUN.pattern}))|({_WORD})", regex.V1)
_GRAMMAR = regex.compile(r"\p{Hiragana}")  # Japanese writes its endings and particles in it
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{M}+")
_JOINS_PREFIXES = regex.compile(r"[\p{Arabic}\p{Hebrew}]{4}")  # "the", "and" and "in" are the word's first letters
_SEPARATOR = regex.compile(r"\s(?:[-–—·•»«/~]|--|::)\s|\s?[|｜]\s?|[()\[\]（）【】]|(?<=\p{Han})[_-](?=\p{Han})")
_FRONT_PAGE = regex.compile(r"(?:/[a-z]{2}(?:[-_][a-z]{2})?)?(?:/(?:index|default|home)(?:\.\w+)?)?/?", regex.I)
_ERROR_PATH = regex.compile(r"/[^/\d]{0,12}4(?:04|10)[^/\d]{0,12}/?$")


def terms(text: str) -> dict[str, float]:
    """Each with its weight. Short words count for little, since every language's commonest words are short."""
    folded = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold())))
    return {run or word: _weight(run, word) for run, word in _TERM.findall(folded)}


def _weight(run: str, word: str) -> float:
    if run:
        return 0.25 if _GRAMMAR.search(run) else 2 if len(run) == 2 else 0.5
    return min(max(len(word) - 2, 1), STEM)


def _forms(term: str) -> list[str]:
    return [term[at:] for at in range(min(3, len(term) - 2))] if _JOINS_PREFIXES.match(term) else [term]


def _same_word(one: str, other: str) -> bool:
    shared, (short, long) = Prefix.similarity(one, other), sorted((len(one), len(other)))
    inflected = shared >= STEM or (shared >= max(3, short - 1) and long - shared <= 2)
    return one == other or (inflected and not one[0].isdigit())


def _found(wanted: dict[str, float], text: str) -> dict[str, float]:
    known = sorted({form for term in terms(text) for form in _forms(term)})

    def is_known(form: str) -> bool:
        at = bisect_left(known, form)
        return any(_same_word(form, near) for near in known[max(0, at - 3) : at + 3])

    return {term: weight for term, weight in wanted.items() if any(map(is_known, _forms(term)))}


def share(words: str, text: str, *, at_least: int = 1) -> float:
    """How much of `words` the text has, from 0 to 1. Fewer than `at_least` terms in common count as none."""
    found = _found(wanted := terms(words), text)
    return sum(found.values()) / sum(wanted.values()) if found and len(found) >= min(at_least, len(wanted)) else 0


def share_beyond(headline: str, words: str, text: str, *, at_least: int) -> float:
    """How much the text has of what `words` add to the headline. A page on a topic is sure to repeat its name."""
    said = _found(terms(words), headline)
    found = _found(wanted := {term: weight for term, weight in terms(words).items() if term not in said}, text)
    return sum(found.values()) / sum(wanted.values()) if len(found) >= at_least else 0


def touches(words: str, text: str) -> bool:
    """Whether they have a word in common that is too long to be mere grammar. Arabic and Hebrew omit vowels."""
    found = _found(terms(words), text)
    return any(
        len(term) >= STEM or _JOINS_PREFIXES.match(term) or (_RUN.match(term) and not _GRAMMAR.search(term))
        for term in found
    )


def covers(text: str, words: str) -> bool:
    """Whether the text says most of what a headline or a summary does. One word in common proves nothing."""
    return share(words, text, at_least=2) >= SAME_SUBJECT


def same_subject(headline: str, other: str) -> bool:
    if headline and headline.casefold() in map(str.casefold, (other, *segments(other))):
        return True
    return covers(other, headline) or (len(terms(other)) > 2 and covers(headline, other))


def same_headline(headline: str, other: str) -> bool:
    """The other has every word of it, or more of them than the name of a topic could hold."""
    if headline and headline.casefold() in map(str.casefold, (other, *segments(other))):
        return True
    in_common = sum(_found(terms(headline), other).values())
    return same_subject(headline, other) and (share(main_segment(headline), other) == 1 or in_common > LONGEST_TOPIC)


def main_segment(title: str) -> str:
    return max(segments(title), key=len, default="")


def segments(title: str) -> list[str]:
    """A page's title is a headline, and often a section, a site's name or a label in brackets beside it."""
    return [part for part in map(str.strip, _SEPARATOR.split(title)) if part]


def slug_of(link: str) -> str:
    """The last part of the path that is made of several words, or else nothing."""
    parts = reversed(unquote(urlsplit(link).path).split("/"))
    return next((part for part in parts if len(regex.findall(r"(?<![^\W_])\p{L}{2,}(?![^\W_])", part)) > 2), "")


def names_an_error(link: str) -> bool:
    """As `/404.html` does, whatever status it is served with."""
    return bool(_ERROR_PATH.search(urlsplit(link).path))


def is_front_page(link: str) -> bool:
    """Of a site, or of one of its languages. Pass a canonical URL, so that tracking parameters do not hide it."""
    parts = urlsplit(link)
    return not parts.query and bool(_FRONT_PAGE.fullmatch(parts.path))
