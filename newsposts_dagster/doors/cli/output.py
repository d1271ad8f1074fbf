"""Prints for people and for scripts. Outside text stays text: no markup, no control characters."""

import json
import logging
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import TextIO

from newsposts_dagster.core.secrets import redact
from newsposts_dagster.core.text import printable


def say(text: str = "", file: TextIO | None = None) -> None:
    print(printable(text), file=file, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, default=datetime.isoformat))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold", min_width=8 if header == "item" else None)
    for row in rows:
        table.add_row(*(Text(printable("" if cell is None else str(cell))) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)  # one line a row, for grep
    with console.capture() as capture:
        console.print(table if table.row_count else Text(empty))
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a closed terminal or pipe must not interrupt the work
            say(redact(record.getMessage()), sys.stderr)


def show_progress() -> None:
    """On standard error, which leaves standard output to the result."""
    log = logging.getLogger("newsposts_dagster")
    log.addHandler(_Progress())
    log.setLevel(logging.INFO)
    log.propagate = False
