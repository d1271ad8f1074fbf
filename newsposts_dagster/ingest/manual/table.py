"""Reads a table as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.files import decode

DELIMITERS = ("\t", ";", ",", "|")
SAMPLE = 200  # rows read to find the delimiter and the header

LONGEST_LINE = 1_000_000  # bytes; also of a quoted cell that runs over several lines
MOST_LINES = 2_000_000
MOST_CELLS = 16_384  # in a row, as in a spreadsheet
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

Row = list[str]


def read_table(path: Path, largest: int) -> str:
    with path.open("rb") as file:
        data = file.read(largest + 1)
    if len(data) > largest:
        raise Refused(f"{path} is larger than the limit of {largest / 1e6:g} MB; split it into parts")
    if data.startswith(_WORKBOOK):
        raise Refused(f"{path} is a workbook or an archive; save the sheet as CSV")
    _check_lines(path, data)
    return re.sub(r"\r\n?", "\n", decode(data))


def _check_lines(path: Path, data: bytes) -> None:
    if max(data.count(b"\n"), data.count(b"\r")) > MOST_LINES:
        raise Refused(f"{path} has more than the limit of {MOST_LINES:,} lines; split it into parts")
    lengths = list(map(len, data.splitlines()))
    if (longest := max(lengths, default=0)) > LONGEST_LINE:
        where = f"{path}, line {lengths.index(longest) + 1}"
        raise Refused(
            f"{where}: it is longer than the limit of {LONGEST_LINE / 1e6:g} MB; put each row on its own line"
        )


def numbered_rows(text: str, delimiter: str, *, strict: bool = False) -> Iterator[tuple[int, Row]]:
    """Each row with its first line. With no delimiter each line is a cell. Blank rows and comments are left out."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    lines, begins = io.StringIO(text), 1
    reader = csv.reader(lines, delimiter=delimiter or ",", skipinitialspace=True)
    for row in reader if delimiter else ([line.strip().strip('"')] for line in lines):
        # A quote that is never closed swallows the rest of the file.
        if strict and delimiter and row and "\n" in row[-1] and _unclosed(text, lines.tell(), row[-1]):
            raise Refused(f"line {begins}: a quotation mark is opened and never closed; remove or close it")
        if len(row) > MOST_CELLS or (len(text) > LONGEST_LINE and max(map(len, row), default=0) > LONGEST_LINE):
            limits = f"{MOST_CELLS:,} cells, or a cell of over {LONGEST_LINE / 1e6:g} MB"
            raise Refused(
                f"line {begins}: the row has more than {limits}; look for a quotation mark that is not closed"
            )
        cells = [cell.strip() for cell in row]
        if any(cells) and not (cells[0].startswith("# ") and not any(cells[1:])):
            yield begins, cells
        begins = reader.line_num + 1 if delimiter else begins + 1


def _unclosed(text: str, position: int, cell: str) -> bool:
    return (
        position == len(text)
        and text.replace('"', "").endswith(cell.replace('"', ""))
        and not text.rstrip().endswith('"')
    )


def header_words(cell: str) -> str:
    """A column's name, whatever its case and punctuation."""
    return " ".join(re.findall(r"[^\W_]+", cell.casefold()))
