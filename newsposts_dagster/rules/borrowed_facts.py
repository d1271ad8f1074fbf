"""Whether a draft took a fact from a post about another story, which the model was shown as an example."""

from collections.abc import Iterable

import regex

from newsposts_dagster.rules.story_words import is_content_word, stem, stems_of, words_of

PHRASE_SPAN = 3  # two words this near each other, in both texts, are a phrase
TRANSLATED_BELOW = 1 / 3  # the share of a post's words that are also its story's

_CAPITALISED = regex.compile(r"\p{Lu}[\p{L}\p{M}]+")


def borrows(draft: str, flagged: Iterable[str], allowed: str, example: str, facts: set[str]) -> bool:
    """Whether the draft has a number, a name or a phrase that is in the example and not in `allowed`.

    `facts` are the stems of the example that count. `flagged` are the parts of the draft that a check found
    unsupported, in which any one word of the example is enough.
    """
    known_words, known_stems = set(words_of(allowed)), stems_of(allowed)
    unsupported = (stems_of(example) & stems_of(draft)) - known_stems
    if any(stems_of(part) & unsupported for part in flagged):
        return True
    # Names are compared whole, since "Johnson" and "Johnston" share a stem.
    names = (_names(draft) & _names(example)) - known_words
    suspect = unsupported & facts
    return (
        any(stem(name) in facts for name in names)
        or any(word[0].isdigit() for word in suspect)
        or bool(_phrases(draft, suspect) & _phrases(example, suspect))
    )


def fact_stems(story: str, drafted: str, approved: str, may_be_translated: bool) -> set[str]:
    """All of an example's words, but for those that merely translate its story: any draft in that language has some."""
    old, new, told = stems_of(drafted), stems_of(approved), stems_of(story)
    if may_be_translated and len(new & told) < TRANSLATED_BELOW * len(new):
        return {word for word in old | new if word in told or word not in old or word[0].isdigit()}
    return old | new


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
