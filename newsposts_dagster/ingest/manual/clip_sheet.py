"""Reads a batch of clips out of a CSV. It looks at no clip's file, and at no database."""

import difflib
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import islice, zip_longest
from pathlib import Path

from newsposts_dagster.channels.kinds import KINDS
from newsposts_dagster.content.clip import Plan
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.core.text import explain
from newsposts_dagster.ingest.manual.clips import Offer
from newsposts_dagster.ingest.manual.sheet_time import parse_sheet_time
from newsposts_dagster.ingest.manual.table import DELIMITERS, SAMPLE, Row, header_words, numbered_rows, read_table

LARGEST_SHEET = 5_000_000

_SPELLINGS = {
    "file": ("file name", "filename", "path", "video", "video file", "clip"),
    "title": (),
    "key": (),
    "description": (),
    "only": ("channel", "channels"),
    "caption": (),
    "at": ("time", "when", "publish at", "send at", "post at", "scheduled at"),
    "date": ("publish date",),
}
_FIELDS = {spelling: field for field, others in _SPELLINGS.items() for spelling in (field, *others)}
_PER_CHANNEL = ("caption", "at", "date")

Column = tuple[str, str]  # the field, and the channel if it is for one


@dataclass(frozen=True)
class ClipSheet:
    offers: list[Offer]
    ignored: list[str]  # the names of columns that mean nothing here


def read_clip_sheet(path: Path, channels: Collection[str], zone: tzinfo) -> ClipSheet:
    text = read_table(path, LARGEST_SHEET)
    try:
        delimiter, start = _find_header(text)
        (_, header), *rows = islice(numbered_rows(text, delimiter, strict=True), start, None)
        columns = _columns(header, channels)
    except Refused as error:
        raise Refused(f"{path}, {error}") from None
    offers = [_offer(path.parent, line, row, columns, zone) for line, row in rows if row != header]
    if not offers:
        raise Refused(f"{path} has no row below its header")
    return ClipSheet(offers, [name for name, column in zip(header, columns, strict=True) if name and not column])


def _find_header(text: str) -> tuple[str, int]:
    """The delimiter, and how many title rows come first."""
    for delimiter in DELIMITERS:
        for index, (_, row) in enumerate(islice(numbered_rows(text, delimiter), SAMPLE)):
            if {"file", "title"} <= {_FIELDS.get(header_words(cell)) for cell in row}:
                return delimiter, index
    raise Refused('no row names the columns; start with a header that has at least "file" and "title"')


def _columns(header: Row, channels: Collection[str]) -> list[Column | None]:
    known: dict[str, Column] = {}
    for name in channels:
        words = header_words(name)
        known[words] = ("at", name)
        for spelling, field in _FIELDS.items():
            if field in _PER_CHANNEL:
                known[f"{words} {spelling}"] = known[f"{spelling} {words}"] = (field, name)
    known |= {spelling: (field, "") for spelling, field in _FIELDS.items()}
    columns = [known.get(header_words(cell)) for cell in header]
    for index, (cell, column) in enumerate(zip(header, columns, strict=True)):
        if column and (first := columns.index(column)) < index:
            raise Refused(f'the columns "{explain(header[first])}" and "{explain(cell)}" mean the same; remove one')
        # To ignore a misspelt column would send clips at other times, or with other words, than were asked for.
        words = header_words(cell)
        platform, _, rest = words.partition(" ")
        for_platform = platform in KINDS and _FIELDS.get(rest or "at") in _PER_CHANNEL
        if not column and (for_platform or difflib.get_close_matches(words, known, 1, 0.85)):
            raise Refused(f'the column "{explain(cell)}" names no field or channel; {suggest(words, known)}')
    return columns


def _offer(folder: Path, line: int, row: Row, columns: list[Column | None], zone: tzinfo) -> Offer:
    cells = {column: cell for column, cell in zip_longest(columns, row) if column and cell}
    faults = []
    if any(row[len(columns) :]):
        faults.append("it has more cells than the header; put quotation marks around text that holds the delimiter")
    times: dict[str, datetime] = {}
    for name in dict.fromkeys(name for field, name in cells if field in ("at", "date")):
        try:
            times[name] = parse_sheet_time(f"{cells.get(('date', name), '')} {cells.get(('at', name), '')}", zone)
        except ValueError as error:
            faults.append(explain(error))
    own = {field: cell for (field, name), cell in cells.items() if not name}
    plan = Plan(
        only=tuple(own.get("only", "").translate(str.maketrans(",;|+", "    ")).split()),
        caption=own.get("caption", ""),
        captions={name: cell for (field, name), cell in cells.items() if name and field == "caption"},
        at=times.get(""),
        times={name: time for name, time in times.items() if name},
    )
    file = folder / own["file"].replace("\\", "/") if "file" in own else None
    return Offer(file, own.get("title", ""), own.get("key"), own.get("description", ""), plan, line, tuple(faults))
