"""A linear model of which stories editors approve: ridge regression on a story's source, words and meaning."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from newsposts_dagster.core.text import shorten
from newsposts_dagster.rules.story_words import StoryWords

LEAST_STORIES = 2  # that have a source or word, for it to count
SOURCE_WEIGHT = 0.7
HEADLINE_WEIGHT = 0.45
SUMMARY_WEIGHT = 0.15
MEANING_WEIGHT = 1.0
CLEAR_EVIDENCE = 2.0  # standard errors by which a figure must differ from chance
STRONGEST = 4  # the most that a score is multiplied or divided by
WORTH_SAYING = 0.03  # a part of a prediction, which runs from -1 to 1
SIGNALS_SHOWN = 12  # for, and as many against

Vector = NDArray[np.float64]


class Feature(NamedTuple):
    kind: Literal["source", "word"]
    name: str


@dataclass(frozen=True)
class RankedStory:
    source: str
    text: StoryWords
    vector: bytes | None = None

    @cached_property
    def features(self) -> dict[Feature, float]:
        headline = self.text.headline_terms
        words = {Feature("word", t): HEADLINE_WEIGHT if t in headline else SUMMARY_WEIGHT for t in self.text.terms}
        return {Feature("source", self.source): SOURCE_WEIGHT, **words}

    @cached_property
    def direction(self) -> Vector | None:
        if not self.vector:
            return None
        values = np.frombuffer(self.vector, np.int8).astype(np.float64)
        return values / float(np.linalg.norm(values))


class Signal(NamedTuple):
    kind: str
    name: str
    approved: int
    rejected: int
    factor: float


class Taste:
    """Needs both approvals and rejections."""

    def __init__(self, stories: Sequence[RankedStory], approved: Sequence[bool]) -> None:
        self._stories, self._approved = stories, np.array(approved)
        self._stories_with = Counter(feature for story in stories for feature in story.features)
        self._approved_with = Counter(
            f for story, yes in zip(stories, approved, strict=True) if yes for f in story.features
        )
        common = [feature for feature, stories_with in self._stories_with.items() if stories_with >= LEAST_STORIES]
        self._columns = {feature: column for column, feature in enumerate(common)}
        directions = [story.direction for story in stories if story.direction is not None]
        self._usual_direction: Vector = np.mean(directions, axis=0) if directions else np.zeros(0)
        rows = np.array([self._row(story) for story in stories])
        self._mean = rows.mean(axis=0)
        self._rows = rows - self._mean
        labels = np.where(self._approved, 1.0, -1.0)
        # Adding 1 to each product fits an intercept, so that a left-out prediction knows nothing of its own label.
        inverse = np.linalg.inv(self._rows @ self._rows.T + 1 + np.eye(len(stories)))
        influence = inverse @ labels
        self._weights = self._rows.T @ influence
        self.accuracy = share_in_order(labels - influence / inverse.diagonal(), self._approved)

    @property
    def beats_chance(self) -> bool:
        """Until it does, its order would be noise in place of the sources' weights and the stories' age."""
        yes, no = int(self._approved.sum()), int((~self._approved).sum())
        return bool(self.accuracy - 0.5 >= CLEAR_EVIDENCE * np.sqrt((yes + no + 1) / (12 * yes * no)))

    def factor(self, story: RankedStory) -> float:
        """What the story's score is multiplied by. An average story gets 1."""
        return _factor(float((self._row(story) - self._mean) @ self._weights))

    def why(self, story: RankedStory) -> str:
        """The parts that pull most in the direction of its factor."""
        row, features = self._row(story) - self._mean, len(self._columns)
        parts = row * self._weights
        up = bool(parts.sum() > 0)
        reasons = [(parts[self._columns[f]], self._in_words(f, story)) for f in story.features if f in self._columns]
        if story.direction is not None and len(row) > features:
            likeness = np.where(self._approved == up, self._rows[:, features:] @ row[features:], -np.inf)
            nearest = shorten(self._stories[int(likeness.argmax())].text.title, 70)
            reasons.append((parts[features:].sum(), f'like "{nearest}", which was {"approved" if up else "rejected"}'))
        pulls = sorted(((part if up else -part, words) for part, words in reasons), reverse=True)
        said = [words for pull, words in pulls[:3] if pull >= WORTH_SAYING]
        return "; ".join(said) or f"unlike the stories that were {'rejected' if up else 'approved'}"

    def signals(self) -> list[Signal]:
        """The sources and words that raise a score most, then those that lower it most."""
        spelled = {term: word for story in self._stories for term, word in story.text.terms.items()}
        signals = [
            Signal(
                feature.kind,
                spelled[feature.name] if feature.kind == "word" else feature.name,
                self._approved_with[feature],
                self._stories_with[feature] - self._approved_with[feature],
                _factor(part),
            )
            for feature, column in self._columns.items()
            if abs(part := self._weights[column] * (HEADLINE_WEIGHT if feature.kind == "word" else SOURCE_WEIGHT))
            >= WORTH_SAYING
            and self._stands_out(feature)
        ]
        signals.sort(key=lambda signal: -signal.factor)
        raising, lowering = [s for s in signals if s.factor > 1], [s for s in reversed(signals) if s.factor < 1]
        return raising[:SIGNALS_SHOWN] + lowering[:SIGNALS_SHOWN]

    def _stands_out(self, feature: Feature) -> bool:
        """Whether its stories fared clearly differently from the rest. Most words of two or three stories did not."""
        stories, usual = self._stories_with[feature], self._approved.mean()
        spread = np.sqrt(stories * usual * (1 - usual))
        return bool(abs(self._approved_with[feature] - stories * usual) >= CLEAR_EVIDENCE * spread)

    def _row(self, story: RankedStory) -> Vector:
        row = np.zeros(len(self._columns) + len(self._usual_direction))
        for feature, weight in story.features.items():
            if feature in self._columns:
                row[self._columns[feature]] = weight
        if story.direction is not None and len(self._usual_direction):
            row[len(self._columns) :] = MEANING_WEIGHT * (story.direction - self._usual_direction)
        return row

    def _in_words(self, feature: Feature, story: RankedStory) -> str:
        which = f'with "{story.text.terms[feature.name]}"' if feature.kind == "word" else f"from {feature.name}"
        return f"{self._approved_with[feature]} of {self._stories_with[feature]} stories {which} were approved"


def _factor(prediction: float) -> float:
    return float(STRONGEST ** np.clip(prediction, -1, 1))


def share_in_order(scores: Vector, approved: NDArray[np.bool_]) -> float:
    """Of all pairs of an approved and a rejected story, the share in which the approved one scores higher."""
    return float(np.sign(scores[approved][:, None] - scores[~approved]).mean() + 1) / 2
