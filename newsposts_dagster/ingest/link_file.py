"""Reads the links out of a list, or out of a table as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer

from newsposts_dagster.core.errors import Refused
from newsposts_dagster.rules.links import absolute, find_links

LARGEST_FILE = 50_000_000
SAMPLE = 200  # rows read to find the delimiter and the header

# The story's own link. A column such as "Image URL" or "Post link" is not that.
_LINK_HEADER = re.compile(
    r"(?:(?:article|story|item|entry|source|original|canonical|page|news|shared|target) ?)?(?:url|link|uri|href)s?"
)
_BARE_LINK = re.compile(r"(?:[\w-]+\.)+[a-z]{2,}/\S+", re.IGNORECASE)
_PAGE_NAME = re.compile(r"https?://\S+\.(?:s?html?|php|aspx?)")  # some sites put commas in these
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

Row = list[str]


@dataclass(frozen=True)
class LinkFile:
    links: list[str]
    without_link: int  # rows below the header


def read_link_file(path: Path) -> LinkFile:
    with path.open("rb") as file:
        data = file.read(LARGEST_FILE + 1)
    if len(data) > LARGEST_FILE:
        raise Refused(f"{path} is larger than the limit of {LARGEST_FILE / 1e6:g} MB; split it and import each part")
    if data.startswith(_WORKBOOK):
        raise Refused(f"{path} is a workbook or an archive; save the sheet as CSV")
    encodings = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
    if (text := charset_normalizer.from_bytes(data, threshold=1, cp_isolation=encodings).best()) is None:
        raise Refused(f"{path} is not text that can be read; save it as CSV in UTF-8")
    try:
        found = parse_links(str(text))
    except Refused as error:
        raise Refused(f"{path}, {error}") from None
    if not found.links:
        raise Refused(f"{path} holds no http or https link; give a list of links, or a CSV with a column of them")
    return found


def parse_links(text: str) -> LinkFile:
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    text = re.sub(r"\r\n?", "\n", text)
    delimiter = max(("", "\t", ";", ",", "|"), key=lambda each: _fit(text, each))
    start, columns = _header(list(islice(_rows(text, delimiter), SAMPLE)))
    links, without_link = [], 0
    for row in islice(_rows(text, delimiter, strict=True), start, None):
        cells = [row[column] for column in columns if column < len(row)] if columns else row
        found = [link for cell in cells for link in _links_in(cell, bare=bool(columns) or not delimiter)]
        links += found
        without_link += not found and not _link_columns(row)
    return LinkFile(links, without_link)


def _rows(text: str, delimiter: str, *, strict: bool = False) -> Iterator[Row]:
    """With no delimiter each line is a cell. Blank rows and comments are left out."""
    lines, begins = io.StringIO(text), 1
    reader = csv.reader(lines, delimiter=delimiter or ",", skipinitialspace=True)
    for row in reader if delimiter else ([line.strip().strip('"')] for line in lines):
        # A quote that is never closed swallows the rest of the file.
        if strict and delimiter and row and "\n" in row[-1] and _unclosed(text, lines.tell(), row[-1]):
            raise Refused(f"line {begins}: a quotation mark is opened and never closed; remove or close it")
        begins = reader.line_num + 1
        cells = [cell.strip() for cell in row]
        if any(cells) and not (cells[0].startswith("# ") and not any(cells[1:])):
            yield cells


def _unclosed(text: str, position: int, cell: str) -> bool:
    return (
        position == len(text)
        and text.replace('"', "").endswith(cell.replace('"', ""))
        and not text.rstrip().endswith('"')
    )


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
    names = (" ".join(re.findall(r"[^\W_]+", cell.casefold())) if len(cell) < 40 else "" for cell in row)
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
