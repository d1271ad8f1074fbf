"""The stories that a new one is compared with, packed so that 100,000 load and search quickly."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from newsposts_dagster.rules.story_words import StoryWords

WINDOW = timedelta(days=14)
SKETCH_BYTES = 48
SHORTLIST = 12  # by words, and as many again by meaning
NEIGHBOURS = 120  # the stories nearest in meaning, among which a term is rare or common
MOST_NEIGHBOURS_WITH = 25  # a term counts as no commoner, or an event with many reports would lose its own terms
COMMON = 2000  # a term in more stories than this finds no candidates, though it counts in their scores
HEADLINE_WEIGHT = 1.6

_DAY = 86400
_ROW = np.dtype([("time", ">f8"), ("terms", ">i4"), ("sketch", "<u8", SKETCH_BYTES // 8)])

Places = NDArray[np.intp]
Scores = NDArray[np.float64]


@dataclass
class ComparedStory:
    id: str
    time: datetime
    text: StoryWords
    vector: bytes | None = None
    event: str = ""  # the id of its event's first story, once it has been compared

    @property
    def terms(self) -> bytes:
        """Four bytes a term: its hash, with the lowest bit set if it is in the headline."""
        hashes = (zlib.crc32(t.encode()) & ~1 | (t in self.text.headline_terms) for t in self.text.terms)
        return np.fromiter(hashes, "<u4").tobytes()

    @cached_property
    def numbers(self) -> tuple[NDArray[np.float32], np.float32]:
        """The vector, and the square of its length."""
        vector = np.frombuffer(self.vector or b"", np.int8).astype(np.float32)
        return vector, np.float32(vector @ vector)

    @property
    def sketch(self) -> bytes:
        """The vector's signs. Two sketches differ in more bits as the angle between their vectors grows."""
        signs = np.frombuffer(self.vector or b"", np.int8)[: SKETCH_BYTES * 8] > 0
        return np.packbits(signs).tobytes().ljust(SKETCH_BYTES, b"\0")


class Window:
    """Stored stories, then new ones. A story is known by its place, and sees only the places before its own.

    `rows` holds, for each stored story, its time, its number of terms and its sketch; `terms` holds their terms.
    """

    def __init__(self, new: Sequence[ComparedStory], rows: bytes = b"", terms: bytes = b"") -> None:
        added = [(s.time.timestamp(), len(s.text.terms), 0) for s in new]
        table = np.frombuffer(rows + np.array(added, _ROW).tobytes(), _ROW)
        self.stored = len(table) - len(new)
        self._days = table["time"] / _DAY
        self._latest = np.maximum.accumulate(self._days)
        self._sketches = table["sketch"].T.copy()
        self._terms = np.frombuffer(b"".join([terms, *(story.terms for story in new)]), "<u4")
        self._starts: list[int] = [0, *np.cumsum(table["terms"]).tolist()]
        # An inverted index in one array: sorted by term and then by place, so each term's stories are a slice.
        self._index = _keys(self._terms)
        self._index |= np.repeat(np.arange(len(table), dtype=np.uint32), table["terms"])
        self._index.sort()

    def set_sketch(self, place: int, story: ComparedStory) -> None:
        """Of a new story, before its neighbours are sought."""
        self._sketches[:, place] = np.frombuffer(story.sketch, "<u8")

    def days_apart(self, place: int, others: Places) -> Scores:
        return np.abs(self._days[others] - self._days[place])  # type: ignore[no-any-return]

    def neighbours(self, place: int) -> Places:
        """The earlier stories with the nearest sketches, nearest first."""
        first = self._first(place)
        distance = np.zeros(place - first, np.int16)
        for bits in self._sketches:
            distance += np.bitwise_count(bits[first:place] ^ bits[place])
        nearest = _best(-distance, NEIGHBOURS)
        return first + nearest[np.argsort(distance[nearest], kind="stable")]

    def shortlist(self, place: int, neighbours: Places | None) -> Places:
        """The earlier stories that share the rarest terms with this one, and its nearest neighbours."""
        first = self._first(place)
        starts, ends = self._slices(self._terms_of(place), first, place)
        rarity = _rarity(ends - starts, place - first)
        rare = ends - starts <= COMMON
        postings = [self._index[start:end] for start, end in zip(starts[rare], ends[rare], strict=True)]
        places = np.concatenate([self._index[:0], *postings]).astype(np.uint32)
        sharing, which = np.unique(places, return_inverse=True)
        found = sharing[_best(np.bincount(which, np.repeat(rarity[rare] ** 2, (ends - starts)[rare])))].astype(np.intp)
        if neighbours is not None:
            found = np.union1d(found, neighbours[:SHORTLIST])
        return found[self.days_apart(place, found) <= WINDOW.days]

    def word_scores(self, place: int, others: Places, neighbours: Places | None) -> Scores:
        """The cosine between this story's terms and each other's, weighted by their rarity.

        That is measured among its neighbours, if it has a vector. In a large window every name is rare, though the
        stories on one subject all share theirs.
        """
        each = [self._terms_of(story) for story in (place, *others)]
        terms, owners = np.concatenate(each), np.repeat(np.arange(len(each)), [len(terms) for terms in each])
        distinct, columns = np.unique(terms | np.uint32(1), return_inverse=True)
        if neighbours is None:
            starts, ends = self._slices(distinct, self._first(place), place + 1)
            rarity = _rarity(ends - starts, place - self._first(place))
        else:
            nearby = np.sort(np.concatenate([self._terms_of(story) for story in (place, *neighbours)]) | np.uint32(1))
            stories = nearby.searchsorted(distinct, "right") - nearby.searchsorted(distinct)
            rarity = _rarity(stories.clip(1, MOST_NEIGHBOURS_WITH), len(neighbours))
        weights = np.zeros((len(each), len(distinct)))
        weights[owners, columns] = np.where(terms & 1, HEADLINE_WEIGHT, 1) * rarity[columns]
        weights /= np.maximum(np.linalg.norm(weights, axis=1, keepdims=True), 1e-9)
        return weights[1:] @ weights[0]  # type: ignore[no-any-return]

    def _first(self, place: int) -> int:
        return int(np.searchsorted(self._latest, self._days[place] - WINDOW.days))

    def _terms_of(self, place: int) -> NDArray[np.uint32]:
        return self._terms[self._starts[place] : self._starts[place + 1]]

    def _slices(self, terms: NDArray[np.uint32], first: int, end: int) -> tuple[Places, Places]:
        """Where the index lists each term's stories, among the places from `first` up to `end`."""
        keys = _keys(terms)
        return self._index.searchsorted(keys + first), self._index.searchsorted(keys + end)


def _rarity(stories: Places, among: int) -> Scores:
    # As if 20 other stories had been seen, so that in a window of two a shared term does not look common.
    return np.log((among + 21) / (stories + 1)) ** 1.5


def _keys(terms: NDArray[np.uint32]) -> NDArray[np.uint64]:
    keys = (terms | 1).astype(np.uint64)
    keys <<= 32
    return keys


def _best(scores: NDArray[np.number], most: int = SHORTLIST) -> Places:
    return np.arange(len(scores)) if len(scores) <= most else np.argpartition(scores, -most)[-most:]
