"""A source's `include` and `exclude` words."""

from collections.abc import Sequence

from newsposts_dagster.core.text import one_line
from newsposts_dagster.rules.phrases import fold, has_phrase
from newsposts_dagster.store.item_reasons import Reason, ReasonCode


def filter_reason(
    include: Sequence[str],
    exclude: Sequence[str],
    title: str,
    summary: str,
    author: str | None = None,
    categories: Sequence[str] | None = None,
) -> Reason | None:
    """Why these phrases stop an entry, if they do. One that starts `category:` or `author:` looks only there."""
    if not (include or exclude):
        return None
    parts = {"category": fold("\n".join(categories or ())), "author": fold(author or "")}
    everything = "\n".join([fold(f"{title}\n{summary}"), *parts.values()])

    def is_found(phrase: str) -> bool:
        part, _, words = phrase.partition(":")
        if words and part.lower() in parts:
            return has_phrase(parts[part.lower()], words)
        return has_phrase(everything, phrase)

    if found := next(filter(is_found, exclude), None):
        return ReasonCode.EXCLUDED_WORD.worded(word=one_line(found))
    if include and not any(map(is_found, include)):
        return ReasonCode.NO_INCLUDED_WORD.worded(words=", ".join(f'"{one_line(phrase)}"' for phrase in include))
    return None
