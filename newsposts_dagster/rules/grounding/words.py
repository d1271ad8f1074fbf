"""A text as sentences, clauses and words, each word with its place and its stem."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile

from newsposts_dagster.rules.grounding.word_lists import ABBREVIATIONS, COMMON_WORDS, FUNCTION_WORDS, SHORT_MONTHS

UNSPACED = "\u0e00-\u0eff\u2e80-\ud7af\uf900-\ufaff"  # scripts in which a space does not mark each word
_LETTER = rf"(?:[^\W\d_{UNSPACED}]|[\u0300-\u036f])"
_WORD = re.compile(
    rf"(?:[A-Za-z]\.){{2,}}|{_LETTER}+(?:['’]{_LETTER}+)*|\d+(?:[.,]\d+)*|(?=\w)[{UNSPACED}]",
)
_SENTENCE_BREAK = re.compile(r"[.!?…]\S{0,20}\s|[\n。！？|•\u2190-\u2bff\U0001f000-\U0001faff]")
_CLAUSE_BREAK = re.compile(r"[,;:()\[\]—–、，]|\s-+\s")
_MOST_PLACES = 60
_CLITIC = re.compile(r"'(?:s|re|ve|ll|d|m)$")
_ENDING = re.compile(r"(?<=\w{3})(?:ingly|edly|ations?|ments?|ions?|ings?|ie[sd]|ed|es|ly|(?<![su])s)$")


def fold(text: str) -> str:
    """Without case or accents."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.replace("’", "'")).casefold()
    return "".join(letter for letter in letters if not "\u0300" <= letter <= "\u036f")


@lru_cache(maxsize=20_000)
def stem(folded: str) -> str:
    """Enough for "approves", "approved" and "approving" to meet."""
    if not folded.isalpha() or folded in ("hundreds", "thousands", "millions", "billions", "news"):
        return folded
    root = _ENDING.sub("", folded)
    root = root[:-1] if len(root) > 3 and root[-1] in "ey" else root
    return root[:-1] if len(root) > 3 and root[-1] == root[-2] else root


def stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


COMMON_STEMS = stems(COMMON_WORDS)


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    folded: str
    stem: str
    start: int
    end: int
    index: int
    sentence: int
    clause: int

    @property
    def is_content(self) -> bool:
        return self.folded not in FUNCTION_WORDS and not self.folded.endswith("n't")

    @property
    def is_capitalised(self) -> bool:
        return not self.text.islower() and self.text != self.text.lower()


def content(words: Iterable[Word]) -> set[str]:
    return {word.stem for word in words if word.is_content}


def agreement(ours: Sequence[Word], theirs: Sequence[Word]) -> list[Word]:
    """The words with which two sequences both begin."""
    return [a for a, _ in takewhile(lambda pair: pair[0].stem == pair[1].stem, zip(ours, theirs, strict=False))]


class Prose:
    def __init__(self, text: str) -> None:
        self.text = text
        self.words: list[Word] = []
        self.sentences: list[list[Word]] = []
        self.places: dict[str, list[Word]] = {}  # by stem; only the first few, which bounds the work on a table
        self._word_at: dict[int, Word] = {}
        clause = 0
        for match in _WORD.finditer(text):
            gap = text[self.words[-1].end : match.start()] if self.words else "\n"
            if gap != " ":
                if _SENTENCE_BREAK.search(gap) and not (gap == ". " and self._ends_in_abbreviation(match[0])):
                    self.sentences.append([])
                    clause += 1
                elif _CLAUSE_BREAK.search(gap):
                    clause += 1
            folded = _CLITIC.sub("", fold(match[0]))
            folded = folded.replace(".", "") if folded.endswith(".") else folded
            word = Word(match[0], folded, stem(folded), *match.span(), len(self.words), len(self.sentences) - 1, clause)
            self.words.append(word)
            self.sentences[-1].append(word)
            if len(places := self.places.setdefault(word.stem, [])) < _MOST_PLACES:
                places.append(word)

    def _ends_in_abbreviation(self, following: str) -> bool:
        last = self.words[-1]
        if last.folded in SHORT_MONTHS:
            return not following[0].isupper()
        is_unit = bool(re.search(r"[\d°]$", self.text[last.start - 1 : last.start]))  # "43°C", "$5M"
        return last.folded in ABBREVIATIONS or (len(last.text) == 1 and last.is_capitalised and not is_unit)

    @cached_property
    def phrase(self) -> str:
        """Every folded word between spaces, to look a phrase up in."""
        return f" {' '.join(word.folded for word in self.words)} "

    def span(self, words: Sequence[Word]) -> str:
        return " ".join(self.text[words[0].start : words[-1].end].split())

    def word_at(self, offset: int) -> Word:
        """The one that holds the offset, or the nearest, as for the sign of "$5" or "5%"."""
        if offset not in self._word_at:  # each amount is asked about once for every other
            at = min(bisect_right(self.words, offset, key=lambda word: word.end), len(self.words) - 1)
            near = self.words[max(0, at - 1) : at + 1]
            self._word_at[offset] = min(near, key=lambda x: max(x.start - offset, offset + 1 - x.end))
        return self._word_at[offset]

    def before(self, word: Word, count: int) -> list[Word]:
        """Within its sentence, nearest first."""
        near = self.words[max(0, word.index - count) : word.index]
        return [other for other in reversed(near) if other.sentence == word.sentence]

    def after(self, word: Word, count: int) -> list[Word]:
        near = self.words[word.index + 1 : word.index + 1 + count]
        return [other for other in near if other.sentence == word.sentence]

    def addresses_reader(self, sentence: Sequence[Word]) -> bool:
        """Whether it is a question, or speaks to or for the reader, as a hook or a call to action does."""
        asks = self.text[sentence[-1].end : sentence[-1].end + 1] == "?"
        return asks or any(word.folded in ("you", "your", "yours", "we", "our", "here") for word in sentence)
