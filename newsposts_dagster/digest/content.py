"""A digest as it is stored, and as `newsposts digest --json` prints it."""

from collections.abc import Sequence
from datetime import date, datetime
from urllib.parse import urlsplit

from pydantic import BaseModel

HEADLINE = "headline"


class Input(BaseModel):
    """One item about the event."""

    item_hash: str
    title: str
    link: str
    text: str

    @property
    def outlet(self) -> str:
        return (urlsplit(self.link).hostname or "").removeprefix("www.")


class KeyPoint(BaseModel):
    text: str
    items: list[str]


class DigestEntry(BaseModel):
    title: str
    summary: str | None
    category: str | None
    key_points: list[KeyPoint]
    confidence: float | None
    summariser: str
    needs_review: bool
    problems: list[str]
    reply: str | None
    outlets: int
    inputs: list[Input]

    def cited(self, point: KeyPoint) -> list[tuple[int, Input]]:
        return [(number, item) for number, item in enumerate(self.inputs, 1) if item.item_hash in point.items]


class BadDay(BaseModel):
    source: str
    trouble: str


class Digest(BaseModel):
    title: str
    day: date
    covers_from: datetime
    covers_until: datetime
    partial: bool  # it was made before the day ended
    stories: int
    entries: list[DigestEntry]
    bad_sources: list[BadDay]


def citation_problems(points: Sequence[KeyPoint], inputs: Sequence[Input]) -> list[str]:
    known = {item.item_hash for item in inputs}
    return [
        f"key point {number} cites {'an item that was not given' if point.items else 'no item'}"
        for number, point in enumerate(points, 1)
        if not point.items or not known.issuperset(point.items)
    ]
