"""Which earlier event a story is most like, and whether that is enough for a flag."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from newsposts_dagster.rules.story_words import headline_similarity, name_different_things
from newsposts_dagster.triage.settings import DuplicateSettings
from newsposts_dagster.triage.window import ComparedStory, Scores, Window

MEANING_WEIGHT = 0.35  # the sentence model's share of a pair's score; words have the rest
WORDS_ONLY_SCALE = 1.6  # brings a score from words alone onto the same scale
EVENT_MEAN_WEIGHT = 0.75  # the share of an event's score that is its members' mean; its best member has the rest
WEEKDAY_PENALTY = 0.05  # lost when two stories name different days of the week
MOST_DAYS_APART = 7  # an older story is penalised no further
BACKGROUND_RANK = 4  # the event in this place shows how alike unrelated events are to a story
BACKGROUND_FLOOR = 0.1  # a background score up to this costs nothing
BACKGROUND_PENALTY = 0.7  # the share of the rest that is taken off the best event's score
CLOSE_MARGIN = 0.06  # a score this near the threshold is a close call
SAME_MEANING = 0.75  # a cosine
SAME_HEADLINE = 90  # a similarity, out of 100


@dataclass(frozen=True)
class Match:
    members: list[ComparedStory]  # those of the event's stories that were shortlisted, the most alike first
    score: float
    flagged: bool
    close: bool
    reason: str

    @property
    def earlier(self) -> ComparedStory:
        return self.members[0]


def compare(
    stories: Sequence[ComparedStory],
    settings: DuplicateSettings,
    window: Window | None = None,
    stored: Callable[[list[int]], list[ComparedStory]] = lambda places: [],
    review: Callable[[ComparedStory, Match], Match] = lambda story, match: match,
    encoded: Iterable[ComparedStory] | None = None,
) -> Iterator[Match | None]:
    """Each story's nearest earlier event, which the story joins if it is flagged.

    `stored` gives the window's stored stories by place. `review` may overrule a match before it takes effect.
    `encoded` gives the same stories as each gets its vector, if they have none yet.
    """
    window = window or Window(stories)
    for place, story in enumerate(encoded or stories, window.stored):
        window.set_sketch(place, story)
        neighbours = window.neighbours(place) if story.vector else None
        places = window.shortlist(place, neighbours)
        others = stored(places[places < window.stored].tolist())
        others += [stories[other - window.stored] for other in places[places >= window.stored]]
        words = window.word_scores(place, places, neighbours)
        ages = settings.age_penalty * np.minimum(window.days_apart(place, places), MOST_DAYS_APART)
        match = _nearest(story, others, _pair_scores(story, others, words, ages), settings)
        match = match and review(story, match)
        story.event = match.earlier.event if match and match.flagged else story.id
        yield match


def _pair_scores(
    story: ComparedStory, others: list[ComparedStory], word_scores: Scores, ages: Scores
) -> list[tuple[float, float | None]]:
    """For each other story, the pair's score and the sentence model's cosine."""
    scores = []
    for other, words, age in zip(others, word_scores.tolist(), ages.tolist(), strict=True):
        meaning = _cosine(story, other) if story.vector and other.vector else None
        score = (
            min(1, words * WORDS_ONLY_SCALE)
            if meaning is None
            else MEANING_WEIGHT * meaning + (1 - MEANING_WEIGHT) * words
        )
        days, their_days = story.text.weekdays, other.text.weekdays
        scores.append((score - age - WEEKDAY_PENALTY * bool(days and their_days and not days & their_days), meaning))
    return scores


def _cosine(one: ComparedStory, other: ComparedStory) -> float:
    (a, a_squared), (b, b_squared) = one.numbers, other.numbers
    return float(a @ b / np.sqrt(a_squared * b_squared))


def _nearest(
    story: ComparedStory,
    others: list[ComparedStory],
    scores: list[tuple[float, float | None]],
    settings: DuplicateSettings,
) -> Match | None:
    events = defaultdict(list)
    for other, (score, meaning) in sorted(zip(others, scores, strict=True), key=lambda pair: -pair[1][0]):
        events[other.event].append((score, meaning, other))
    # Scoring against the whole event keeps a running topic from chaining into one event, a story at a time.
    ranked = sorted(
        ((EVENT_MEAN_WEIGHT * fmean(m[0] for m in e) + (1 - EVENT_MEAN_WEIGHT) * e[0][0], e) for e in events.values()),
        key=lambda pair: -pair[0],
    )
    # A story that is somewhat like many events must be more like one of them. This raises the bar as a window grows.
    background = ranked[BACKGROUND_RANK - 1][0] if len(ranked) >= BACKGROUND_RANK else 0
    penalty = BACKGROUND_PENALTY * max(0, background - BACKGROUND_FLOOR)
    for score, members in ranked:
        _, meaning, best = members[0]
        if name_different_things(story.text, best.text, meaning) or not (reason := _evidence(story, best, meaning)):
            continue
        margin = score - penalty - settings.threshold
        return Match(
            [member[2] for member in members], score - penalty, margin >= 0, abs(margin) < CLOSE_MARGIN, reason
        )
    return None


def _evidence(story: ComparedStory, other: ComparedStory, meaning: float | None) -> str | None:
    """What they share, in words for an editor. One word is not enough, nor is a feed's boilerplate summary."""
    one, two = story.text, other.text
    shared = [term for term in one.terms if term in two.terms]
    in_headline = any(term in one.headline_terms or term in two.headline_terms for term in shared)
    close_in_meaning = (meaning or 0) >= SAME_MEANING and (in_headline or not (one.summary and two.summary))
    if in_headline and (likeness := headline_similarity(one, two)) >= SAME_HEADLINE:
        return "the same headline" if likeness == 100 else "nearly the same headline"
    if not (close_in_meaning or (in_headline and len(shared) >= 2)):
        return None
    shared.sort(key=lambda term: (term not in one.headline_terms) + (term not in two.headline_terms))
    reasons = [f"both mention {', '.join(one.terms[term] for term in shared[:5])}"] if shared else []
    return "; ".join(reasons + ([f"{meaning:.0%} alike in meaning"] if meaning and meaning >= 0.5 else []))
