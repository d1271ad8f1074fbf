"""Tells whether a draft is in its source's language, which most checks need."""

import re
from collections import Counter

from newsposts_dagster.rules.grounding.word_lists import FUNCTION_WORDS
from newsposts_dagster.rules.grounding.words import COMMON_STEMS, UNSPACED, Prose

ENGLISH = "en"
GERMAN = "de"
OTHER = "other"

# Common words, folded. Those that English shares with a neighbour ("in", "was", "to", "for") are left out.
_MARKERS = {
    ENGLISH: "the and with that from has been were after says said its this not she his they their who which would "
    "could about than into when what before you your our",
    GERMAN: "der das und ist nicht mit fur von den dem ein eine einen im auf zu zum zur wird werden sich nach bei aus",
    "fr": "le les des du et est une pour dans sur au aux avec qui pas ont sont de la en un",
    "es": "el los las del y una por para con que se ha han mas de la en un",
    "it": "il gli della delle dei di che una con sono nel alla piu ha del la un",
    "pt": "os da dos das uma para com que nao foi em ao de mais",
    "nl": "het een van en voor niet op zijn wordt naar bij de dat heeft",
}
_MARKER_SETS = {language: frozenset(words.split()) for language, words in _MARKERS.items()}
_HEADLINE = 12  # words
_SCRIPTS = {"latin": re.compile("[a-z]"), "unspaced": re.compile(f"[{UNSPACED}]")}


def _script(text: Prose) -> str:
    letters = [word.folded[:1] for word in text.words if word.folded[:1].isalpha()]
    found = Counter(next((name for name, script in _SCRIPTS.items() if script.match(x)), OTHER) for x in letters[:300])
    return max(found, key=found.__getitem__, default="latin")


def language_of(text: Prose) -> str | None:
    """None where the text is too short to tell, or in a language that is not listed."""
    words = [word.folded for word in text.words[:300]]
    votes = {language: sum(word in markers for word in words) for language, markers in _MARKER_SETS.items()}
    best = max(votes, key=votes.__getitem__)
    if votes[best] > len(words) / 40:
        return best
    shared = FUNCTION_WORDS.intersection(words)  # other languages have one or two of these, but not so densely
    return ENGLISH if len(shared) >= max(2, len(words) / 4) else None


def may_be_english(text: Prose) -> bool:
    """A bare headline has too few words to show its language."""
    language = language_of(text)
    return language == ENGLISH or (language is None and len(text.words) <= _HEADLINE and text.text.isascii())


def shared_language(draft: Prose, source: Prose) -> str | None:
    """The language of both, or None if they seem to differ."""
    if (script := _script(draft)) != _script(source):
        return None
    ours, theirs = (language_of(draft), language_of(source)) if script == "latin" else (None, None)
    if ours and theirs:
        return ours if ours == theirs else None
    # Names survive translation, so only the other words show that two texts are in one language.
    plain = [word for word in draft.words if word.text.islower()] or draft.words
    plain = [word for word in plain if word.is_content and word.text.isalpha()]
    familiar = sum(word.stem in source.places or (theirs == ENGLISH and word.stem in COMMON_STEMS) for word in plain)
    if len(plain) > (2 if may_be_english(source) else 1) and familiar < len(plain) / 3:
        return None
    unaccented = all(word.text.isascii() for word in (*draft.words, *source.words) if word.text.islower())
    return ours or theirs or (ENGLISH if script == "latin" and unaccented else OTHER)
