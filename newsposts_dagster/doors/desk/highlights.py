"""Cuts text into pieces for a template to wrap, so that no markup is ever built from outside text."""

import difflib
import re
from collections.abc import Iterable
from itertools import groupby

from newsposts_dagster.rules.grounding import Finding

Piece = tuple[str, str]  # how to show it, and the text


def marked(text: str, findings: Iterable[Finding]) -> list[Piece]:
    """`mark` where a finding points, `plain` elsewhere. Findings may overlap, or point nowhere."""
    flagged = {offset for finding in findings for offset in range(finding.start, finding.end)}
    runs = groupby(enumerate(text), lambda found: found[0] in flagged)
    return [("mark" if inside else "plain", "".join(letter for _, letter in run)) for inside, run in runs]


def marked_again(part: str, text: str, findings: Iterable[Finding]) -> list[Piece]:
    """A part of `text` whose place in it is not known, with a mark wherever it has a finding's words."""
    words = {re.escape(text[finding.start : finding.end]) for finding in findings if finding.end > finding.start}
    found = (match for each in words for match in re.finditer(rf"(?<![0-9A-Za-z]){each}(?![0-9A-Za-z])", part))
    return marked(part, [Finding("", *match.span()) for match in found])


def changes(old: str, new: str) -> list[Piece]:
    """`del`, `ins` and `plain`, word by word."""
    before, after = (re.findall(r"\S+ *|\s+", text) for text in (old, new))
    pieces: list[Piece] = []
    # A word is the same with or without a space after it, as when something is added at the end.
    matcher = difflib.SequenceMatcher(None, [w.rstrip(" ") for w in before], [w.rstrip(" ") for w in after])
    for step, a, b, c, d in matcher.get_opcodes():
        if step != "equal":
            pieces += [("del", "".join(before[a:b])), ("ins", "".join(after[c:d]))]
            continue
        for was, now in zip(before[a:b], after[c:d], strict=True):
            both = min(was, now, key=len)
            pieces += [("plain", both), ("del", was[len(both) :]), ("ins", now[len(both) :])]
    runs = groupby((piece for piece in pieces if piece[1]), lambda piece: piece[0])
    return [(how, "".join(text for _, text in run)) for how, run in runs]
