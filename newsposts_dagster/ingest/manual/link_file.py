"""Reads the links out of a list, or out of a table as a spreadsheet saves it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from newsposts_dagster.core.errors import Refused
from newsposts_dagster.ingest.manual.table import DELIMITERS, SAMPLE, Row, header_words, numbered_rows, read_table
from newsposts_dagster.rules.links import absolute, find_links

LARGEST_FILE = 50_000_000

# The story's own link. A column such as "Image URL" or "Post link" is not that.
_LINK_HEADER = re.compile(
    r"(?:(?:article|story|item|entry|source|original|canonical|page|news|shared|target) ?)?(?:url|link|uri|href)s?"
)
_BARE_LINK = re.compile(r"(?:[\w-]+\.)+[a-z]{2,}/\S+", re.IGNORECASE)
_PAGE_NAME = re.compile(r"https?://\S+\.(?:s?html?|php|aspx?)")  # some sites put commas in these


@dataclass(frozen=True)
class LinkFile:
    links: list[str]
    without_link: int  # rows below the header


def read_link_file(path: Path) -> LinkFile:
    text = read_table(path, LARGEST_FILE)
    try:
        found = parse_links(text)
    except Refused as error:
        raise Refused(f"{path}, {error}") from None
    if not found.links:
        raise Refused(f"{path} holds no http or https link; give a list of links, or a CSV with a column of them")
    return found


def parse_links(text: str) -> LinkFile:
    delimiter = max(("", *DELIMITERS), key=lambda each: _fit(text, each))
    start, columns = _header(list(islice(_rows(text, delimiter), SAMPLE)))
    links, without_link = [], 0
    for row in islice(_rows(text, delimiter, strict=True), start, None):
        cells = [row[column] for column in columns if column < len(row)] if columns else row
        found = [link for cell in cells for link in _links_in(cell, bare=bool(columns) or not delimiter)]
        links += found
        without_link += not found and not _link_columns(row)
    return LinkFile(links, without_link)


def _rows(text: str, delimiter: str, *, strict: bool = False) -> Iterator[Row]:
    return (row for _, row in numbered_rows(text, delimiter, strict=strict))


def _fit(text: str, delimiter: str) -> tuple[bool, bool, float]:
    """How well a delimiter explains the file. None at all wins a tie, since links may hold commas and semicolons."""
    rows = list(islice(_rows(text, delimiter), SAMPLE))
    linked = [row for row in rows if any(_links_in(cell) for cell in row)]
    start, columns = _header(rows)
    if not delimiter:
        return bool(columns), all(_PAGE_NAME.fullmatch(row[0]) for row in linked), 0.8
    widths = [len(row) for row in linked if len(row) > 1]
    even = max(map(widths.count, widths), default=0) / max(1, len(linked))
    return bool(columns) and len(rows[start - 1]) > 1, False, even


def _link_columns(row: Row) -> list[int]:
    names = (header_words(cell) if len(cell) < 40 else "" for cell in row)
    return [column for column, name in enumerate(names) if _LINK_HEADER.fullmatch(name)]


def _header(rows: list[Row]) -> tuple[int, list[int]]:
    """Where the data starts, below any title rows, and which columns hold the story's link, if a header says."""
    for index, row in enumerate(rows[:20]):
        columns, below = _link_columns(row), rows[index + 1 :]
        named = (each[column] for each in below for column in columns if column < len(each))
        if not any(map(find_links, row)) and any(_links_in(cell, bare=True) for cell in named):
            return index + 1, columns
    first = next((index for index, row in enumerate(rows) if any(map(find_links, row))), 0)
    return first if rows and len(rows[first]) > 1 else 0, []


def _links_in(cell: str, *, bare: bool = False) -> list[str]:
    if bare and _BARE_LINK.fullmatch(cell):
        cell = f"https://{cell}"
    whole = cell.lower().startswith(("http://", "https://")) and len(cell.split()) == 1
    found = [cell] if whole else [cell[start:end] for start, end in find_links(cell)]
    return [link for each in found if (link := absolute(each))]
