"""A fault that a check found in a draft."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    message: str
    start: int  # the words at fault, as offsets into the draft
    end: int
    by_verifier: bool = False  # otherwise an exact check found it, and would find it again


@dataclass(frozen=True)
class Verdict:
    """What the verifier said of one draft."""

    findings: tuple[Finding, ...] = ()  # both of whose quotes were found
    not_checked: str | None = None  # why the absence of findings proves nothing


def without_overlaps(findings: Iterable[Finding]) -> list[Finding]:
    """In reading order. Of two on the same words, the one given first stays."""
    kept: list[Finding] = []
    for finding in findings:
        at = bisect_left(kept, finding.start, key=lambda other: other.start)
        if all(finding.end <= other.start or other.end <= finding.start for other in kept[max(0, at - 1) : at + 1]):
            kept.insert(at, finding)
    return kept
