"""A story's terms, names and language, and the rules that tell two similar headlines apart."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property

import regex
from rapidfuzz import fuzz
from rapidfuzz.distance import Postfix, Prefix

LONGEST = 320  # characters read of a headline, and of a summary
BOILERPLATE = 30  # characters that two summaries must share, word for word, to come from one template
SYNONYMS = 0.84  # a cosine above which two words in one wording are seldom different names
STEM = 5  # letters kept of a word: a stemmer that needs no language

_ENGLISH = """a about after an and are as at be been but by for from had has have he her his how in is it its new not of
on or over said say says she than that the their they this to was we were what when who why will with would you
all also any can could do if into just me more my no now our out re so some them there these up your"""
_FOREIGN = """al als au auf aus aux avec bei che com como con da dans das de dei del della dem den der des det di die
dos du een ein eine einen el em en est et för für het il im ist la las le les los mit na nach nicht och og op os par
para por pour que se sich su sur um uma un una und une van von voor zu zum zur"""
ENGLISH = frozenset(_ENGLISH.split())
FOREIGN = frozenset(_FOREIGN.split())
_WEEKDAYS = frozenset(["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"])

# Scripts without spaces between words. Hiragana is left out of the terms, since it mostly writes grammar.
_UNSPACED = r"\p{Han}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Hangul}"
_WORD = regex.compile(
    rf"(\d+(?:[.,]\d+)*)|([{_UNSPACED}]+)|([[\p{{L}}\p{{M}}]--[{_UNSPACED}\p{{Hiragana}}]]+)", regex.V1
)
_WORD_PART = regex.compile(f"[{_UNSPACED}]")
_NOT_LATIN = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)
_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{M}+")
_ADDRESS = regex.compile(r"https?://\S+")
_NUMBER = regex.compile(r"\d+(?:[.,]\d+)*")
_UNCOUNTED = r"(?![.,]?\d|\s?(?i:%|percent|per cent|[mb]illion|trillion|bn\b|[mbk]\b)|.magnitude|-year)"
_VERSION = regex.compile(rf"(?<![\d.,$€£¥]|(?i:magnitude)\W)\d+(?:\.\d+)+{_UNCOUNTED}")
_NUMBERED = regex.compile(rf"(\b\p{{L}}*\p{{Lu}}\p{{L}}*)[ -]?#?(\d+)(?!,\d){_UNCOUNTED}")
_NAME = regex.compile(r"(?<=[\p{L},] )\p{Lu}\p{L}+")
_CAPITALISED = regex.compile(r"\b\p{Lu}\p{L}+")
_HASHTAG = regex.compile(r"#\w+")
_HASHTAG_JOINT = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|_")
_LIKE_PLAIN_WORD = regex.compile(r"(?:[^aius]s|ed|ing|ly|ion|ment|police|president|man|woman)$")
_OUTLET = regex.compile(r" [-–—|] [^-–—|]*$")
_SENTENCE_END = regex.compile(r"(?<=[.!?])\s+|(?<=。)")


@dataclass(frozen=True)
class StoryWords:
    title: str
    summary: str

    @classmethod
    def of(cls, title: str, summary: str) -> "StoryWords":
        parts = (_ADDRESS.sub("", part[: 4 * LONGEST]) for part in (title, summary))
        return cls(*(unicodedata.normalize("NFKC", part)[:LONGEST].strip() for part in parts))

    @cached_property
    def headline(self) -> list[str]:
        return words_of(self.title)

    @cached_property
    def words(self) -> list[str]:
        return self.headline + words_of(self.summary)

    @cached_property
    def terms(self) -> dict[str, str]:
        """Each stem, with the first word that gave it. The headline's come first."""
        terms: dict[str, str] = {}
        for word in filter(is_content_word, self.words):
            terms.setdefault(stem(word), word)
        return terms

    @cached_property
    def headline_terms(self) -> set[str]:
        return {stem(word) for word in self.headline if is_content_word(word)}

    @cached_property
    def weekdays(self) -> frozenset[str]:
        return _WEEKDAYS.intersection(self.words)

    @cached_property
    def labels(self) -> dict[str, set[str]]:
        """The headline's numbers that name a thing rather than count one: "4.1", "Episode 12"."""
        labels = {"": {version.removesuffix(".0") for version in _VERSION.findall(self.title)}}
        for name, number in _NUMBERED.findall(self.title):
            labels.setdefault(name.casefold(), set()).add(number)
        return labels

    @cached_property
    def names(self) -> set[str]:
        """The headline's terms that are capitalised within a sentence. Title Case says nothing about names."""
        plain_case = any(word.islower() and word not in ENGLISH for word in self.title.split())
        found = _NAME.findall(f"{self.title if plain_case else ''}\n{self.summary}")
        return {stem(name.casefold()) for name in found} & self.headline_terms

    @cached_property
    def possible_names(self) -> set[str]:
        """Also those that open the headline or stand in Title Case, if any summary capitalises them too."""
        words = (x for x in _CAPITALISED.findall(_OUTLET.sub("", self.title)) if not _LIKE_PLAIN_WORD.search(x.lower()))
        return self.names | {stem(x.casefold()) for x in words if x in self.summary or not self.summary}

    @property
    def foreign(self) -> bool:
        """Whether its script or its small words show that it is not English."""
        text = self.title + self.summary
        other_script = len(_NOT_LATIN.findall(text)) > len(text) / 10
        return other_script or sum((word in FOREIGN) - (word in ENGLISH) for word in self.words) > 0


def words_of(text: str) -> list[str]:
    words = []
    for number, unspaced, word in _WORD.findall(text.casefold()):
        if unspaced:
            words += [unspaced[start : start + 2] for start in range(max(1, len(unspaced) - 1))]
        else:
            words.append(word or number.replace(",", ""))
    return words


def names_in(text: str) -> set[str]:
    """The words that are capitalised within a sentence, without their case."""
    return {name for name in map(str.casefold, _NAME.findall(text)) if is_content_word(name)}


def with_hashtags_apart(text: str) -> str:
    """So that #MiaOkafor reads as two words."""
    return _HASHTAG.sub(lambda tag: _HASHTAG_JOINT.sub(" ", tag[0]), text)


def stems_of(text: str) -> set[str]:
    return {stem(word) for word in words_of(text) if is_content_word(word)}


def is_content_word(word: str) -> bool:
    """In other alphabets, for which there is no list, the words of one or two letters are taken as grammar."""
    if word in ENGLISH or word in FOREIGN:
        return False
    return len(word) > (1 if word.isascii() else 2) or word.isdigit() or bool(_WORD_PART.match(word))


def stem(word: str) -> str:
    if not (word.isascii() or _NOT_LATIN.match(word)):
        word = _ACCENTS.sub("", unicodedata.normalize("NFD", word))
    return word if word[0].isdigit() else (word.removesuffix("s") if len(word) > 3 else word)[:STEM]


def headline_similarity(one: StoryWords, other: StoryWords) -> float:
    """How near the headlines are to being one text, from 0 to 100."""
    return fuzz.ratio(one.title.casefold(), other.title.casefold())


def _share_boilerplate(one: str, other: str) -> bool:
    sentences = set(_SENTENCE_END.split(one)) & set(_SENTENCE_END.split(other))
    return max(Prefix.similarity(one, other), Postfix.similarity(one, other), *map(len, sentences)) >= BOILERPLATE


def _instalments(one: StoryWords, other: StoryWords) -> bool:
    """Whether they share only a series' name or standing text. Two copies of a wire story share their subject too."""
    titles = [_OUTLET.sub("", text.title) for text in (one, other)]
    series = titles[0][: Prefix.similarity(titles[0], titles[1])].rpartition(": ")[0]
    only_a_name = 0 < len(series.split()) <= 2 and not (one.summary and other.summary)  # "Show HN: ..."
    if not (only_a_name or _share_boilerplate(one.summary, other.summary)):
        return False
    ours, theirs = (StoryWords(title.removeprefix(series), "").headline_terms for title in titles)
    if not (ours and theirs) or len(ours & theirs) >= min(2, len(ours), len(theirs)):
        return False
    sides = ((ours - theirs, other), (theirs - ours, one))
    return all(len(own & text.terms.keys()) < len(own) / 2 for own, text in sides)


def name_different_things(one: StoryWords, other: StoryWords, meaning: float | None = None) -> bool:
    """Whether the headlines name different things: another version, or one wording with another number or name.

    `meaning` is the sentence model's cosine, which tells "Ship" for "Boat" from "Apple" for "Google".
    """
    for label, numbers in one.labels.items():
        if numbers and (theirs := other.labels.get(label)) and not (numbers <= theirs or theirs <= numbers):
            return True
    if _instalments(one, other):
        return True
    if headline_similarity(one, other) < 60:
        return False
    only_one, only_other = one.headline_terms - other.headline_terms, other.headline_terms - one.headline_terms
    if not (only_one and only_other):
        return False
    if all(map(_NUMBER.fullmatch, only_one | only_other)):
        return True
    if only_one & other.terms.keys() or only_other & one.terms.keys():
        return False
    names, their_names = (text.names if (meaning or 0) >= SYNONYMS else text.possible_names for text in (one, other))
    ours, theirs = ({term for term in only if not _NUMBER.fullmatch(term)} for only in (only_one, only_other))
    return bool(ours and theirs) and ours <= names and theirs <= their_names
