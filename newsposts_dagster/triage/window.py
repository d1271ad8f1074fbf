"""The stories that a new one is compared with, packed so that 100,000 load and search quickly."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from newsposts_dagster.triage.words import StoryWords

WINDOW = timedelta(days=14)
SKETCH_BYTES = 48
SHORTLIST = 12  # by words, and as many again by meaning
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
        added = [(s.time.timestamp(), len(s.text.terms), np.frombuffer(s.sketch, "<u8")) for s in new]
        table = np.frombuffer(rows + np.array(added, _ROW).tobytes(), _ROW)
        self.stored = len(table) - len(new)
        self._days = table["time"] / _DAY
        self._latest = np.maximum.accumulate(self._days)
        self._sketches = np.ascontiguousarray(table["sketch"].T)
        self._terms = np.frombuffer(b"".join([terms, *(story.terms for story in new)]), "<u4")
        self._starts = np.concatenate([[0], np.cumsum(table["terms"])])
        # An inverted index in one array: sorted by term and then by place, so each term's stories are a slice.
        self._index = _keys(self._terms)
        self._index |= np.repeat(np.arange(len(table), dtype=np.uint32), table["terms"])
        self._index.sort()

    def days_apart(self, place: int, others: Places) -> Scores:
        return np.abs(self._days[others] - self._days[place])  # type: ignore[no-any-return]

    def shortlist(self, place: int, by_meaning: bool) -> Places:
        """The earlier stories that share the rarest terms with this one, and those with the nearest sketches."""
        first = self._first(place)
        starts, ends = self._slices(self._terms_of(place), first, place)
        rarity = self._rarity(ends - starts, place)
        rare = ends - starts <= COMMON
        postings = [self._index[start:end] for start, end in zip(starts[rare], ends[rare], strict=True)]
        places = np.concatenate([self._index[:0], *postings]).astype(np.uint32)
        sharing, which = np.unique(places, return_inverse=True)
        found = sharing[_best(np.bincount(which, np.repeat(rarity[rare] ** 2, (ends - starts)[rare])))].astype(np.intp)
        if by_meaning:
            distance = np.zeros(place - first, np.int16)
            for bits in self._sketches:
                distance += np.bitwise_count(bits[first:place] ^ bits[place])
            found = np.union1d(found, first + _best(-distance))
        return found[self.days_apart(place, found) <= WINDOW.days]

    def word_scores(self, place: int, others: Places) -> Scores:
        """The cosine between this story's terms and each other's, weighted by their rarity in the window."""
        each = [self._terms_of(story) for story in (place, *others)]
        terms, owners = np.concatenate(each), np.repeat(np.arange(len(each)), [len(terms) for terms in each])
        distinct, columns = np.unique(terms | np.uint32(1), return_inverse=True)
        starts, ends = self._slices(distinct, self._first(place), place + 1)
        weights = np.zeros((len(each), len(distinct)))
        weights[owners, columns] = np.where(terms & 1, HEADLINE_WEIGHT, 1) * self._rarity(ends - starts, place)[columns]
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

    def _rarity(self, stories: Places, place: int) -> Scores:
        # As if 20 other stories had been seen, so that in a window of two a shared term does not look common.
        return np.log((place - self._first(place) + 21) / (stories + 1)) ** 1.5


def _keys(terms: NDArray[np.uint32]) -> NDArray[np.uint64]:
    keys = (terms | 1).astype(np.uint64)
    keys <<= 32
    return keys


def _best(scores: NDArray[np.number]) -> Places:
    return np.arange(len(scores)) if len(scores) <= SHORTLIST else np.argpartition(scores, -SHORTLIST)[-SHORTLIST:]
