"""Which earlier event a story is most like, and whether that is enough for a flag."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from newsposts_dagster.triage.settings import DuplicateSettings
from newsposts_dagster.triage.window import Places, Story, Window
from newsposts_dagster.triage.words import alike, set_apart

MEANING = 0.35  # the sentence model's share of a pair's score; words have the rest
WORDS_ALONE = 1.6  # brings a score from words alone onto the same scale
WHOLE_EVENT = 0.75  # the share of an event's score that is its members' mean; its best member has the rest
WEEKDAY = 0.05  # lost when two stories name different days of the week
OLDEST = 7  # days, after which age costs no more
CROWD_RANK, CROWD_FLOOR, CROWD = 4, 0.1, 0.7
CLOSE = 0.06  # a score this near the threshold is a close call
SAME_MEANING = 0.75
SAME_HEADLINE = 90


@dataclass(frozen=True)
class Match:
    members: list[Story]  # those of the event's stories that were shortlisted, the most alike first
    score: float
    flagged: bool
    close: bool
    reason: str

    @property
    def earlier(self) -> Story:
        return self.members[0]


def compare(
    stories: Sequence[Story],
    settings: DuplicateSettings,
    window: Window | None = None,
    stored: Callable[[list[int]], list[Story]] = lambda places: [],
    review: Callable[[Story, Match], Match] = lambda story, match: match,
) -> Iterator[Match | None]:
    """Each story's nearest earlier event, which the story joins if it is flagged.

    `stored` gives the window's stored stories by place. `review` may overrule a match before it takes effect.
    """
    window = window or Window(stories)
    for place, story in enumerate(stories, window.stored):
        places = window.shortlist(place, story.vector is not None)
        others = stored(places[places < window.stored].tolist())
        others += [stories[other - window.stored] for other in places[places >= window.stored]]
        match = _nearest(story, others, _pair_scores(story, others, window, place, places, settings), settings)
        match = match and review(story, match)
        story.event = match.earlier.event if match and match.flagged else story.id
        yield match


def _pair_scores(
    story: Story, others: list[Story], window: Window, place: int, places: Places, settings: DuplicateSettings
) -> list[tuple[float, float | None]]:
    """For each other story, the pair's score and the sentence model's cosine."""
    ages = settings.age_penalty * np.minimum(window.days_apart(place, places), OLDEST)
    scores = []
    for other, words, age in zip(others, window.word_scores(place, places).tolist(), ages.tolist(), strict=True):
        meaning = _cosine(story.vector, other.vector) if story.vector and other.vector else None
        score = min(1, words * WORDS_ALONE) if meaning is None else MEANING * meaning + (1 - MEANING) * words
        days, their_days = story.text.weekdays, other.text.weekdays
        scores.append((score - age - WEEKDAY * bool(days and their_days and not days & their_days), meaning))
    return scores


def _cosine(*vectors: bytes) -> float:
    one, other = (np.frombuffer(vector, np.int8).astype(np.float32) for vector in vectors)
    return float(one @ other / np.sqrt((one @ one) * (other @ other)))


def _nearest(
    story: Story, others: list[Story], scores: list[tuple[float, float | None]], settings: DuplicateSettings
) -> Match | None:
    events = defaultdict(list)
    for other, (score, meaning) in sorted(zip(others, scores, strict=True), key=lambda pair: -pair[1][0]):
        events[other.event].append((score, meaning, other))
    # Scoring against the whole event keeps a running topic from chaining into one event, a story at a time.
    ranked = sorted(
        ((WHOLE_EVENT * fmean(m[0] for m in e) + (1 - WHOLE_EVENT) * e[0][0], e) for e in events.values()),
        key=lambda pair: -pair[0],
    )
    # A story that is somewhat like many events must be more like one of them. This raises the bar as a window grows.
    crowd = CROWD * max(0, ranked[CROWD_RANK - 1][0] - CROWD_FLOOR) if len(ranked) >= CROWD_RANK else 0
    for score, members in ranked:
        _, meaning, best = members[0]
        if set_apart(story.text, best.text, meaning) or not (reason := _evidence(story, best, meaning)):
            continue
        margin = score - crowd - settings.threshold
        return Match([member[2] for member in members], score - crowd, margin >= 0, abs(margin) < CLOSE, reason)
    return None


def _evidence(story: Story, other: Story, meaning: float | None) -> str | None:
    """What an editor can be told that they share. One word is not enough, nor is a feed's boilerplate summary."""
    one, two = story.text, other.text
    shared = [term for term in one.terms if term in two.terms]
    in_headline = any(term in one.headline_terms or term in two.headline_terms for term in shared)
    close_in_meaning = (meaning or 0) >= SAME_MEANING and (in_headline or not (one.summary and two.summary))
    if in_headline and (likeness := alike(one, two)) >= SAME_HEADLINE:
        return "the same headline" if likeness == 100 else "nearly the same headline"
    if not (close_in_meaning or (in_headline and len(shared) >= 2)):
        return None
    shared.sort(key=lambda term: (term not in one.headline_terms) + (term not in two.headline_terms))
    reasons = [f"both mention {', '.join(one.terms[term] for term in shared[:5])}"] if shared else []
    return "; ".join(reasons + ([f"{meaning:.0%} alike in meaning"] if meaning and meaning >= 0.5 else []))
