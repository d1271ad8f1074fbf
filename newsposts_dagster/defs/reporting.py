"""How an asset shows its table and its checks in the UI."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import dagster as dg

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.diagnosis import Offender, Offenders
from newsposts_dagster.core.text import count, one_line, shorten
from newsposts_dagster.reports.asset_tables import AssetTable

Results = Iterator[dg.MaterializeResult[None]]

PREVIEW_ROWS = 25
OFFENDERS_SHOWN = 50

_HASHES = ("item_hash", "duplicate_of", "event", "folded_into")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


def _cell(column: str, value: object) -> str:
    """Escaping every mark keeps outside text from becoming a link, an image or HTML."""
    if value is None:
        return ""
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%d %H:%M:%S")
    text = one_line(str(value))
    if column in ("link", "url") and text.startswith("http"):
        return f"[open](<{re.sub(r'[<>|]', '', text)}>)"
    return _PUNCTUATION.sub(r"\\\g<0>", text[:8] if column in _HASHES else shorten(text, 200))


def markdown_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> dg.MetadataValue[Any]:
    cells = ([_cell(column, value) for column, value in zip(columns, row, strict=True)] for row in rows)
    lines = (f"| {' | '.join(line)} |" for line in (columns, ["---"] * len(columns), *cells))
    return dg.MetadataValue.md("\n".join(lines) if rows else "No rows.")


def table_schema(table: AssetTable) -> dict[str, object]:
    columns = [dg.TableColumn(name, *about.partition(": ")[::2]) for name, about in table.columns.items()]
    return {"dagster/table_name": table.name, "dagster/column_schema": dg.TableSchema(columns)}


def table_preview(db: Db, table: AssetTable, key: str | None = None) -> dict[str, Any]:
    rows = table.preview(db, key, PREVIEW_ROWS)
    return {"dagster/row_count": table.count(db, key), "preview": markdown_table(list(table.columns), rows)}


@dataclass(frozen=True)
class Check:
    description: str
    warns: bool = False


CHECKS = {
    "schema": Check("Each text is well formed, and within the channel's rules as recorded with it."),
    "source_link": Check("Each text links to its story, where its channel asks for that."),
    "grounding": Check("The numbers, dates, names, quotes and links in each text agree with its source.", warns=True),
    "approval": Check("Each post carries the exact text that an editor approved for its channel."),
    "uniqueness": Check("No story is held, or posted, twice."),
    "sources_read": Check("Each source that was polled could be read.", warns=True),
    "sentence_model": Check("The sentence model could be loaded when stories were last compared.", warns=True),
    "all_drafted": Check("No item was given up on.", warns=True),
    "citations": Check("Each key point cites an item that the model was given."),
    "all_summarised": Check("No entry is a headline in place of a reply that could not be used.", warns=True),
    "delivered": Check("No recipient was refused, or may have missed the digest.", warns=True),
    "no_problems": Check("`newsposts status` lists no problem, or for a channel none that is about it.", warns=True),
}


def check_specs(
    asset: dg.AssetKey | str, *names: str, partitions: dg.PartitionsDefinition[str] | None = None
) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(name, asset=asset, description=CHECKS[name].description, partitions_def=partitions)
        for name in names
    ]


def check_result(name: str, offenders: list[Offender], asset: dg.AssetKey) -> dg.AssetCheckResult:
    shown = offenders[:OFFENDERS_SHOWN]
    first = "; ".join(f"{offender.row}: {offender.problem}" for offender in offenders[:3])
    table = markdown_table(["row", "problem"], shown)
    return dg.AssetCheckResult(
        asset_key=asset,
        check_name=name,
        passed=not offenders,
        severity=dg.AssetCheckSeverity.WARN if CHECKS[name].warns else dg.AssetCheckSeverity.ERROR,
        description=f"{count(len(offenders), 'problem')}. {_cell('', first)}" if offenders else None,
        metadata={"offenders": table, "rows": ", ".join(dict.fromkeys(o.row for o in shown))} if offenders else {},
    )


@dataclass(frozen=True)
class StageReport:
    rows: int  # what this run did; the table's row count is what the partition holds
    summary: str
    offenders: Offenders = field(default_factory=dict)
    metadata: Mapping[str, Any] | None = None  # in place of the table's preview

    def result(self, db: Db, table: AssetTable, key: str | None, asset: dg.AssetKey) -> dg.MaterializeResult[None]:
        return dg.MaterializeResult(
            asset_key=asset,
            metadata={"summary": self.summary, "rows": self.rows, **(self.metadata or table_preview(db, table, key))},
            check_results=[check_result(name, found, asset) for name, found in self.offenders.items()],
        )
