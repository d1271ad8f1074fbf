"""Reads a table as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from newsposts_dagster.core.decoding import decode
from newsposts_dagster.core.errors import Refused

DELIMITERS = ("\t", ";", ",", "|")
SAMPLE = 200  # rows read to find the delimiter and the header

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

Row = list[str]


def read_table(path: Path, largest: int) -> str:
    with path.open("rb") as file:
        data = file.read(largest + 1)
    if len(data) > largest:
        raise Refused(f"{path} is larger than the limit of {largest / 1e6:g} MB; split it into parts")
    if data.startswith(_WORKBOOK):
        raise Refused(f"{path} is a workbook or an archive; save the sheet as CSV")
    return re.sub(r"\r\n?", "\n", decode(data))


def numbered_rows(text: str, delimiter: str, *, strict: bool = False) -> Iterator[tuple[int, Row]]:
    """Each row with its first line. With no delimiter each line is a cell. Blank rows and comments are left out."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    lines, begins = io.StringIO(text), 1
    reader = csv.reader(lines, delimiter=delimiter or ",", skipinitialspace=True)
    for row in reader if delimiter else ([line.strip().strip('"')] for line in lines):
        # A quote that is never closed swallows the rest of the file.
        if strict and delimiter and row and "\n" in row[-1] and _unclosed(text, lines.tell(), row[-1]):
            raise Refused(f"line {begins}: a quotation mark is opened and never closed; remove or close it")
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
