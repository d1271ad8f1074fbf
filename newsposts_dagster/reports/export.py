"""The health figures for programs and spreadsheets."""

import csv
import re
from dataclasses import asdict
from datetime import date

from newsposts_dagster.core.text import one_line
from newsposts_dagster.reports.health import Health
from newsposts_dagster.reports.sections import SECTIONS, Row

# Where a cell can begin, also for a spreadsheet that splits at semicolons. Some read the full-width signs too.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")


def _plain(row: Row) -> Row:
    return {column: value.isoformat() if isinstance(value, date) else value for column, value in row.items()}


def as_tables(health: Health) -> dict[str, list[Row]]:
    tables = {"fixes": [asdict(fix) for fix in health.fixes], "totals": [health.totals], **health.tables}
    return {name: [_plain(row) for row in rows] for name, rows in tables.items()}


def as_json(health: Health) -> Row:
    period = {"days": health.days, "since": health.since.isoformat(), "timezone": health.settings.timezone}
    return {"period": period, **as_tables(health), "totals": health.totals}


def _inert(value: object) -> object:
    return _FORMULA.sub(r"\1'", one_line(value)) if isinstance(value, str) else value


def csv_rows(health: Health, only: str | None) -> list[Row]:
    """One section as its table, or all of them with a line for each figure."""
    tables = as_tables(health)
    return tables[only] if only else [line for name, rows in tables.items() for line in _figures(name, rows)]


def as_csv(health: Health, only: str | None) -> str:
    return csv_text(csv_rows(health, only))


def csv_text(rows: list[Row]) -> str:
    import pandas as pd

    if not rows:
        return ""
    frame = pd.DataFrame([{column: _inert(value) for column, value in row.items()} for row in rows], dtype=object)
    return frame.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _figures(section: str, rows: list[Row]) -> list[Row]:
    keys = SECTIONS[section].keys if section in SECTIONS else ()
    return [
        {
            "section": section,
            "row": " / ".join(row[key] for key in keys if row[key]) or number,
            "figure": column,
            "value": value,
        }
        for number, row in enumerate(rows, 1)
        for column, value in row.items()
        if column not in keys
    ]
