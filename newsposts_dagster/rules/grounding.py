"""Finds numbers, names, quotes and links in a draft that its source does not hold."""

import re
import unicodedata
from dataclasses import dataclass

from newsposts_dagster.rules.links import find_links

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_WORD = re.compile(r"[^\W\d_]+")
_QUOTE = re.compile(r'["“«]([^"“”«»]{3,})["”»]')
_TAG = re.compile(r"[#@]\w+")
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n\"“]|[^\w\s,;'’&-])\W*$")


@dataclass(frozen=True)
class Finding:
    message: str
    start: int  # the words at fault, as offsets into the draft
    end: int


def _fold(text: str) -> str:
    return " ".join(re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold()))


def check_grounding(claim: str, source: str, link: str | None = None) -> list[Finding]:
    """`link` is the story's own, which a draft may always hold."""
    findings, prose = [], claim.replace(link, " " * len(link)) if link else claim
    for start, end in find_links(prose):
        if prose[start:end] not in source:
            findings.append(Finding(f"the link {prose[start:end]} is not in the source", start, end))
        prose = prose[:start] + " " * (end - start) + prose[end:]
    prose = _TAG.sub(lambda tag: " " * len(tag[0]), prose)

    folded = _fold(source)
    numbers = {number.replace(",", "") for number in _NUMBER.findall(source)}
    words = set(_WORD.findall(folded))
    for match in _NUMBER.finditer(prose):
        if match[0].replace(",", "") not in numbers:
            findings.append(Finding(f"the number {match[0]} is not in the source", *match.span()))
    for match in _QUOTE.finditer(prose):
        if _fold(match[1]) not in folded:
            findings.append(Finding(f'the quote "{match[1]}" is not in the source', *match.span()))
    for match in _WORD.finditer(prose):
        word = match[0]
        is_name = len(word) > 1 and word[0].isupper() and not _SENTENCE_START.search(prose[: match.start()][-40:])
        if is_name and _fold(word) not in words:
            findings.append(Finding(f'the name "{word}" is not in the source', *match.span()))
    return sorted(findings, key=lambda finding: finding.start)
