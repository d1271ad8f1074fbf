"""Whether a draft took a fact from a post about another story, which the model was shown as an example."""

from collections.abc import Iterable

import regex
from rapidfuzz import fuzz

from newsposts_dagster.rules.grounding.language import GERMAN, language_of
from newsposts_dagster.rules.grounding.quantities import quantities
from newsposts_dagster.rules.grounding.words import Prose, fold
from newsposts_dagster.rules.story_words import (
    is_content_word,
    names_in,
    stem,
    stems_of,
    with_hashtags_apart,
    words_of,
)

PHRASE_SPAN = 3  # two words this near each other, in both texts, are a phrase
TRANSLATED_BELOW = 1 / 3  # the share of a post's words that are also its story's
SAME_NAME = 65  # of 100: "München" and "Munich" score 77, and "Montag" and "Monday" 67

_CAPITALISED = regex.compile(r"\p{Lu}[\p{L}\p{M}]+|(?<=#)[\p{L}\p{M}]+")
# German capitalises every noun. One that is counted, or has an article, is seldom a name.
_GERMAN_NOUN = regex.compile(
    r"(?:\d|\b(?i:d(?:er|ie|as|en|em|es)|k?ein(?:e[mnrs]?)?|im|zum|zur|vom|beim))(?: \p{Ll}+e[mnrs]?)* \p{Lu}\p{L}+"
)


def borrows(draft: str, flagged: Iterable[str], allowed: str, example: str, facts: set[str]) -> bool:
    """Whether the draft has a number, a name or a phrase that is in the example and not in `allowed`.

    `facts` are the stems of the example that count. `flagged` are the parts of the draft that a check found
    unsupported, in which any one word of the example is enough.
    """
    draft, allowed, example = map(with_hashtags_apart, (draft, allowed, example))
    known_words, known_stems = set(words_of(allowed)), stems_of(allowed)
    unsupported = (stems_of(example) & stems_of(draft)) - known_stems
    if any(stems_of(part) & unsupported for part in flagged):
        return True
    # Names are compared whole, since "Johnson" and "Johnston" share a stem. A name is never in lower case.
    names = (_names(draft) & _names(example)) - known_words
    names = {name for name in names if not regex.search(rf"(?<![\w#@]){regex.escape(name)}\b", example)}
    suspect = unsupported & facts
    return (
        any(stem(name) in facts for name in names)
        or any(word[0].isdigit() for word in suspect)
        or bool((_amounts(draft) & _amounts(example)) - _amounts(allowed))
        or bool(_phrases(draft, suspect) & _phrases(example, suspect))
    )


def fact_stems(story: str, drafted: str, approved: str, may_be_translated: bool, allowed: str = "") -> set[str]:
    """All of an example's words, but for ordinary ones that translate its story: any draft in that language has some.

    A translated name counts, unless it stands for one that is in `allowed`.
    """
    old, new = (stems_of(with_hashtags_apart(text)) for text in (drafted, approved))
    told = stems_of(story)
    if may_be_translated and len(new & told) < TRANSLATED_BELOW * len(new):
        names = _translated_names(f"{drafted}\n{approved}", names_in(story), set(words_of(allowed)))
        return {word for word in old | new if word in told or word not in old or word[0].isdigit()} | names
    return old | new


def _translated_names(post: str, originals: set[str], allowed: set[str]) -> set[str]:
    """The stems of the words that look like one of the story's names, or whose capital shows that they are names."""
    evident = names_in(_GERMAN_NOUN.sub("", post) if language_of(Prose(post)) == GERMAN else post)
    found = set()
    for word in _names(post):
        like = {name for name in originals if fuzz.ratio(fold(word), fold(name)) >= SAME_NAME}
        if like - allowed if like else word in evident:
            found.add(stem(word))
    return found


def _amounts(text: str) -> set[tuple[float, str | None]]:
    """Those that their digits alone do not tell apart, as "£9m" and "9 May"."""
    measured = (amount for amount in quantities(text, False) if amount.unit or amount.scale > 1)
    return {(value, amount.unit) for amount in measured for value in amount.values}


def _names(text: str) -> set[str]:
    return {word for word in map(str.casefold, _CAPITALISED.findall(text)) if is_content_word(word)}


def _phrases(text: str, among: set[str]) -> set[frozenset[str]]:
    stems = [stem(word) for word in words_of(text) if is_content_word(word)]
    return {
        frozenset((first, second))
        for place, first in enumerate(stems)
        for second in stems[place + 1 : place + PHRASE_SPAN]
        if first != second and first in among and second in among
    }
