"""Cuts text into pieces for a template to wrap, so that no markup is ever built from outside text."""

import difflib
import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from newsposts_dagster.channels.mentions import find_words
from newsposts_dagster.rules.grounding import Finding
from newsposts_dagster.rules.links import find_links

Piece = tuple[str, str]  # how to show it, and the text


def marked(text: str, findings: Iterable[Finding]) -> list[Piece]:
    """`mark` where a finding points, `plain` elsewhere. Findings may overlap, or point nowhere."""
    flagged = {offset for finding in findings for offset in range(finding.start, finding.end)}
    runs = groupby(enumerate(text), lambda found: found[0] in flagged)
    return [("mark" if inside else "plain", "".join(letter for _, letter in run)) for inside, run in runs]


class Run(NamedTuple):
    kind: str  # `link`, `mention` or `words`
    text: str
    pieces: list[Piece]


def runs(text: str, findings: Sequence[Finding], mentions: Iterable[str]) -> list[Run]:
    """A post cut at its links and mentions, each run with its marks."""
    spans = [(*span, "link") for span in find_links(text)]
    spans += [(*span, "mention") for words in mentions if (span := find_words(text, words))]
    cuts, reached = [], 0
    for start, end, kind in sorted(spans):
        if start >= reached:
            cuts += [(reached, start, "words"), (start, end, kind)]
            reached = end
    return [
        Run(kind, text[a:b], marked(text[a:b], [Finding("", f.start - a, f.end - a) for f in findings]))
        for a, b, kind in [*cuts, (reached, len(text), "words")]
        if a < b
    ]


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
