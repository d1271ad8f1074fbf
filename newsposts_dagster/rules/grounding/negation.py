"""A "not" that the draft adds to the source's words, or drops from them."""

from collections.abc import Iterator, Sequence

from newsposts_dagster.rules.finding import Finding
from newsposts_dagster.rules.grounding.vocabulary import IMPLIED_NEGATION, NEGATORS
from newsposts_dagster.rules.grounding.words import Prose, Word, content, stems

_IMPLIED = stems(IMPLIED_NEGATION)
_SHARED_CONTEXT = 2  # content words that must surround both


def _is_negator(text: Prose, word: Word) -> bool:
    if word.folded not in NEGATORS and not word.folded.endswith("n't"):
        return False
    idiom = any(
        x.folded in ("only", "just", "doubt", "matter", "more") or x.text.isdigit() for x in text.after(word, 1)
    )
    return not idiom


def _target(text: Prose, negator: Word) -> Word | None:
    """The word that it denies."""
    return next((x for x in text.after(negator, 4) if x.is_content and x.clause == negator.clause), None)


def is_negated(text: Prose, word: Word) -> bool:
    return any(_is_negator(text, x) and x.clause == word.clause for x in text.before(word, 3))


def _is_negative(text: Prose, words: Sequence[Word], unless_in: Prose) -> bool:
    """Whether the words deny anything. A word that only implies it, and that both texts have, makes no difference."""
    return any(
        _is_negator(text, x)
        or (
            x.stem not in unless_in.places
            and (x.stem in _IMPLIED or (x.folded.startswith(("un", "non")) and x.is_content))
        )
        for x in words
    )


def _aligned(draft: Prose, word: Word, source: Prose) -> list[Word]:
    """The word's places in the source that best share its context, if any shares enough."""
    context = draft.context(word)
    scores = {place: len(context & source.context(place)) for place in source.places.get(word.stem, ())}
    best = max(scores.values(), default=0)
    enough = min(_SHARED_CONTEXT, len(context)) or 1
    return [place for place, score in scores.items() if score >= max(enough, best - 1)]


def _added(draft: Prose, negator: Word, source: Prose) -> bool:
    sentence, target = draft.sentences[negator.sentence], _target(draft, negator)
    if not target or any(x.folded in ("until", "yet", "longer", "if") for x in sentence):
        return False
    if negator.folded == "not" and negator is sentence[0]:  # "Not bad", "Not everyone agrees"
        return False
    if places := _aligned(draft, target, source):
        return not any(_is_negative(source, [*source.before(x, 6), *source.after(x, 3)], draft) for x in places)
    if negator.folded in ("no", "nothing", "nobody", "without"):  # "no deal" restates too many things
        return False
    # The denied word is a rewording, so judge by the sentences that hold the rest.
    ours = content(sentence)
    scores = [len(ours & content(theirs)) for theirs in source.sentences]
    best = max(scores, default=0)
    close = [theirs for theirs, score in zip(source.sentences, scores, strict=True) if score >= best - 1]
    return best >= 2 * _SHARED_CONTEXT and not any(_is_negative(source, theirs, draft) for theirs in close)


def _denial(source: Prose, place: Word) -> Word | None:
    return next((x for x in source.before(place, 4) if _is_negator(source, x) and _target(source, x) == place), None)


def check_negation(draft: Prose, source: Prose) -> Iterator[Finding]:
    for sentence in draft.sentences:
        if draft.addresses_reader(sentence):
            continue
        for word in sentence:
            if _is_negator(draft, word):
                if _added(draft, word, source):
                    words = [word, _target(draft, word) or word]
                    message = f'"{draft.span(words)}" denies what the source does not'
                    yield Finding(message, word.start, words[-1].end)
            elif word.is_content and not _is_negative(draft, [*draft.before(word, 8), *draft.after(word, 4)], source):
                places = _aligned(draft, word, source)
                denials = [denial for place in places if (denial := _denial(source, place))]
                if places and len(denials) == len(places):
                    yield Finding(f'the source says "{source.span([denials[0], places[0]])}"', word.start, word.end)
