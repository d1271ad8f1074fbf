"""Where sentences end, in any language. A stop that may belong to an abbreviation or an ordinal ends nothing."""

from collections.abc import Collection, Iterator
from enum import IntEnum

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"  # scripts with no spaces in them
LONGEST_ABBREVIATION = 5  # letters; one with a capital, such as "Messrs", may have two more
LAST_DAY = 31  # of a month
CAPITALISED_NOUNS = 0.1  # of a text's words, with a capital and not beside another such word

_CLOSERS = r"""[\p{Pe}\p{Pf}\p{Pi}"']*"""
_STOP = regex.compile(rf"(?P<mark>\p{{Sentence_Terminal}}++)(?P<closers>{_CLOSERS})")
_ENDS_WITH_STOP = regex.compile(rf"(?<![.…]|\. )\p{{Sentence_Terminal}}[!?！？]*(?: [»›])?{_CLOSERS}$")
_LAST_WORD = regex.compile(r"(?r)[\w.]*$")
_NEXT_WORD = regex.compile(r"\s+\W*(\w*)")
_ARTICLE = regex.compile(r" \p{Lu}\p{Ll}{,2} \p{Ll}")  # or a pronoun: too short to be the name after a title
_CONSONANTS = regex.compile(r"[b-df-hj-np-tv-xz]{3}$")
_YEAR = regex.compile(r"(?:19|20)\d\d")
_NOUN = regex.compile(r"(?<=\b\p{Ll}+ )\p{Lu}\p{Ll}+\b(?! \p{Lu})")
_AFTER_ARTICLE = regex.compile(r"(?r)\b\p{Ll}{2,5} \p{Ll}{,8}[^\Waeiouy]$")
_HIRAGANA = regex.compile(r"\p{Hiragana}")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_PARTICLE = regex.compile(r"(?![おご])\p{Hiragana}\P{Hiragana}")  # but for those two prefixes, it starts no sentence
_CUT_AT_ABBREVIATION = regex.compile(
    r"(?r)(?:(?<![\w.'’-])(?P<word>\p{Lu}\p{Ll}{,2}|[b-df-hj-np-tv-xz]{2,4})|\b\p{Ll}+ (?P<number>\d\d?))\.$"
)
_OPENING = "([（「『《«"
_CLOSING = ")]）」』》»"
_OPENS_SINGLE = regex.compile(r"(?<!\w)['‘‚](?=\w)")
_CLOSES_SINGLE = regex.compile(r"(?<=\S)['’‘](?!\w)")


class Stop(IntEnum):
    DOUBTFUL = 0  # "Det.", "3."
    LIKELY = 1  # after a short word, which may yet be an abbreviation
    SURE = 2


def ends_with_stop(text: str) -> bool:
    """An ellipsis is no stop."""
    return bool(_ENDS_WITH_STOP.search(text))


def may_be_cut(text: str, vocabulary: Collection[str] = ()) -> bool:
    """Its last stop may be that of a title or an ordinal, which a CMS that cuts excerpts takes for a sentence's."""
    if not (found := _CUT_AT_ABBREVIATION.search(text)):
        return False
    if found["number"]:
        return int(found["number"]) <= LAST_DAY or _capitalises_nouns(text)
    return found["word"] not in vocabulary


def is_closed(text: str) -> bool:
    """No bracket or quotation is left open."""
    return (
        all(text.count(left) == text.count(right) for left, right in zip(_OPENING, _CLOSING, strict=True))
        and sum(map(text.count, '"“”„')) % 2 == 0
        and len(_OPENS_SINGLE.findall(text)) <= len(_CLOSES_SINGLE.findall(text))
    )


def stops(text: str, vocabulary: Collection[str] = ()) -> Iterator[tuple[int, Stop]]:
    """Each place inside the text where a sentence may end.

    `vocabulary` holds the words that are written nearby with no full stop after them. Those are no abbreviations, and
    a capital on one that is otherwise in lower case starts a sentence.
    """
    for found in _STOP.finditer(text):
        mark, end = found["mark"], found.end()
        following = _NEXT_WORD.match(text, end)
        if end == len(text) or ".." in mark or not is_closed(text[:end]):
            continue
        if not mark.isascii():
            yield end, Stop.DOUBTFUL if found["closers"] else _wide_stop(text, found.start(), end)  # 「…。」と述べた
        elif following and not following[1][:1].islower():
            word = _LAST_WORD.search(text, 0, found.start())
            before, after = word[0] if word else "", following[1]
            if mark == ".":
                is_long = len(before) >= LONGEST_ABBREVIATION and before.isalpha() and before.islower()
                is_sure = is_long and _ARTICLE.match(text, end)
                stop = Stop.SURE if is_sure else _full_stop(before, after, vocabulary)
                is_known = is_sure or before in vocabulary or after.lower() in vocabulary
                yield end, stop if is_known or not _before_noun(text, found.start()) else min(stop, Stop.LIKELY)
            else:  # “Why?” Lee asked, of Yahoo! Japan
                yield end, Stop.DOUBTFUL if found["closers"] or (mark == "!" and before[:1].isupper()) else Stop.SURE


def _wide_stop(text: str, start: int, end: int) -> Stop:
    """In Japanese a name may end with one, as "モーニング娘。" does. A sentence most often ends in hiragana."""
    if not _KANA.search(text):
        return Stop.SURE
    if _PARTICLE.match(text, end) or (text[start] != "。" and _HIRAGANA.match(text, end)):
        return Stop.DOUBTFUL
    return Stop.SURE if _HIRAGANA.match(text[start - 1 : start]) or text[start - 1 : start] in _CLOSING else Stop.LIKELY


def _before_noun(text: str, at: int) -> bool:
    """Where nouns have capitals, a clipped adjective and its noun look like two sentences: "die evangel. Kirche"."""
    return bool(_AFTER_ARTICLE.search(text, 0, at)) and _capitalises_nouns(text)


def _capitalises_nouns(text: str) -> bool:
    return len(_NOUN.findall(text)) > CAPITALISED_NOUNS * len(text.split())


def _full_stop(before: str, after: str, vocabulary: Collection[str]) -> Stop:
    letters = len(regex.findall(r"\X", before))
    starts_sentence = after[:1].isupper() and len(after) > 1 and after.lower() in vocabulary
    if not before:  # a bracket, a quotation mark or a sign
        return Stop.SURE
    if regex.search(r"\p{Hangul}$", before):
        return Stop.SURE
    if "." in before or letters < 3 or (before.isdecimal() and not _YEAR.fullmatch(before)):
        return Stop.DOUBTFUL
    if before.istitle():
        if letters > LONGEST_ABBREVIATION + 2 or (starts_sentence and letters > LONGEST_ABBREVIATION):
            return Stop.SURE
        return Stop.LIKELY if starts_sentence or letters > LONGEST_ABBREVIATION else Stop.DOUBTFUL
    looks_cut = _CONSONANTS.search(before) or after.isdecimal()  # "stellv. Vorsitzende", "approx. 5"
    is_word = letters > LONGEST_ABBREVIATION + (2 if looks_cut else 0) or (letters > 3 and before in vocabulary)
    if starts_sentence or is_word:
        return Stop.SURE
    return Stop.LIKELY if letters > 3 else Stop.DOUBTFUL


def clause_ends(text: str) -> list[int]:
    return [found.start() for found in regex.finditer(r"[,;،]\s|\s[–—|-]\s|[、，；]", text) if found.start()]


def cuts(text: str) -> list[int]:
    """Where the text can be cut without cutting a word, or parting a number from what it counts."""
    between = r"(?<=[^\s\d])\s|(?<=[、，。！？：；])"
    return [found.start() for found in regex.finditer(between, text) if 0 < found.start() < len(text)]


def unspaced_cuts(text: str) -> list[int]:
    """Between the characters of a script that does not mark its words."""
    return [found.end() for found in regex.finditer(rf"(?=[{UNSPACED}])\X(?=[{UNSPACED}])", text)]
