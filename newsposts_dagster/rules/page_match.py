"""Whether words from a page are about a story, in any script and with no dictionary."""

import unicodedata
from bisect import bisect_left
from urllib.parse import unquote, urlsplit

import regex
from rapidfuzz.distance import Prefix

SAME_SUBJECT = 0.5  # share of a headline's or a summary's terms
RELATED = 0.25
STEM = 5  # letters, after which words may differ in their endings

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
# Scripts without spaces are read as overlapping pairs of characters, and so is Korean, whose words take particles.
_TERM = regex.compile(rf"(?=([{_UNSPACED}]{{2}}))|(\d+(?:[.,]\d+)*|[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]{{3,}})", regex.V1)
_GRAMMAR = regex.compile(r"\p{Hiragana}")  # Japanese writes its endings and particles in it
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{M}+")
_JOINS_PREFIXES = regex.compile(r"[\p{Arabic}\p{Hebrew}]{4}")  # "the", "and" and "in" are the word's first letters
_SEPARATOR = regex.compile(r"\s(?:[-–—·•»«/~]|--|::)\s|\s?[|｜]\s?|[()\[\]（）【】]|(?<=\p{Han})[_-](?=\p{Han})")
_FRONT_PAGE = regex.compile(r"(?:/[a-z]{2}(?:[-_][a-z]{2})?)?(?:/(?:index|default|home)(?:\.\w+)?)?/?", regex.I)


def terms(text: str) -> dict[str, float]:
    """Each with its weight. Short words count for little, since every language's commonest words are short."""
    folded = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold())))
    return {pair or word: _weight(pair, word) for pair, word in _TERM.findall(folded)}


def _weight(pair: str, word: str) -> float:
    if pair:
        return 0.25 if _GRAMMAR.search(pair) else 2
    return min(max(len(word) - 2, 1), STEM)


def _forms(term: str) -> list[str]:
    return [term[at:] for at in range(min(3, len(term) - 2))] if _JOINS_PREFIXES.match(term) else [term]


def _same_word(one: str, other: str) -> bool:
    shared, (short, long) = Prefix.similarity(one, other), sorted((len(one), len(other)))
    inflected = shared >= STEM or (shared >= max(3, short - 1) and long - shared <= 2)
    return one == other or (inflected and not one[0].isdigit())


def share(words: str, text: str, *, at_least: int = 1) -> float:
    """How much of `words` the text has, from 0 to 1. Fewer than `at_least` terms in common count as none."""
    wanted, known = terms(words), sorted({form for term in terms(text) for form in _forms(term)})

    def is_known(form: str) -> bool:
        at = bisect_left(known, form)
        return any(_same_word(form, near) for near in known[max(0, at - 3) : at + 3])

    found = [weight for term, weight in wanted.items() if any(map(is_known, _forms(term)))]
    return sum(found) / sum(wanted.values()) if found and len(found) >= min(at_least, len(wanted)) else 0


def covers(text: str, words: str) -> bool:
    """Whether the text says most of what a headline or a summary does. One word in common proves nothing."""
    return share(words, text, at_least=2) >= SAME_SUBJECT


def same_subject(headline: str, other: str) -> bool:
    if headline and headline.casefold() in map(str.casefold, (other, *segments(other))):
        return True
    return covers(other, headline) or (len(terms(other)) > 2 and covers(headline, other))


def segments(title: str) -> list[str]:
    """A page's title is a headline, and often a section, a site's name or a label in brackets beside it."""
    return [part for part in map(str.strip, _SEPARATOR.split(title)) if part]


def slug_of(link: str) -> str:
    """The last part of the path that is made of several words, or else nothing."""
    parts = reversed(unquote(urlsplit(link).path).split("/"))
    return next((part for part in parts if len(regex.findall(r"(?<![^\W_])\p{L}{2,}(?![^\W_])", part)) > 2), "")


def is_front_page(link: str) -> bool:
    """Of a site, or of one of its languages. Pass a canonical URL, so that tracking parameters do not hide it."""
    parts = urlsplit(link)
    return not parts.query and bool(_FRONT_PAGE.fullmatch(parts.path))
