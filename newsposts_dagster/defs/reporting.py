"""How an asset shows its table and its checks in the UI."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import dagster as dg

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.desk_paths import desk_path
from newsposts_dagster.core.diagnosis import Offender, Offenders
from newsposts_dagster.core.text import count, one_line, shorten
from newsposts_dagster.doors.desk.address import desk_url
from newsposts_dagster.reports.asset_tables import AssetTable, titles
from newsposts_dagster.runtime.dagster.run_tags import ROWS_THIS_RUN
from newsposts_dagster.runtime.home import Home

Results = Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]

PREVIEW_ROWS = 25
OFFENDERS_SHOWN = 50

_HASHES = ("item_hash", "duplicate_of", "event", "folded_into")
_WHOLE_TEXTS = ("text", "final_text", "problem")  # a post's link comes last
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_ADDRESS = re.compile(r"\S*(?:://|www\.|\w@\w)\S*", re.IGNORECASE)
_MARKUP = str.maketrans("[]<>`", "()‹›'")


def _link(words: str, url: str) -> str:
    return f"[{words}](<{re.sub(r'[<>|]', '', url)}>)"


def _short(text: str, limit: int) -> str:
    """Part of an address would lead somewhere else, so it goes whole."""
    kept, _, last = (cut := shorten(text, limit)).rpartition(" ")
    return f"{kept} …" if cut != text and _ADDRESS.match(last) else cut


def _cell(column: str, value: object, desk: str | None) -> str:
    """Escaping every mark keeps outside text from becoming a link, an image or HTML."""
    if value is None:
        return ""
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%d %H:%M:%S")
    text = one_line(str(value))
    if column in ("link", "url") and text.startswith("http"):
        return _link("open", text)
    if column in _HASHES and desk and text.isalnum():
        return _link(text[:8], f"{desk}/story/{text}")
    return _PUNCTUATION.sub(r"\\\g<0>", _short(text, 1000 if column in _WHOLE_TEXTS else 200))


def _plain(text: str) -> str:
    """For a check's description. The UI may or may not read it as Markdown, so backslashes could show."""
    return _ADDRESS.sub(r"`\g<0>`", _short(one_line(text), 300).translate(_MARKUP))


def markdown_table(
    columns: Sequence[str], rows: Sequence[Sequence[object]], desk: str | None = None, note: str = ""
) -> dg.MetadataValue[Any]:
    """With the desk's address, each story's id is a link to its page there."""
    cells = ([_cell(column, value, desk) for column, value in zip(columns, row, strict=True)] for row in rows)
    lines = (f"| {' | '.join(line)} |" for line in (columns, ["---"] * len(columns), *cells))
    return dg.MetadataValue.md(f"{note}\n\n".lstrip() + ("\n".join(lines) if rows else "No rows."))


def _desk(home: Home) -> str:
    return desk_url(home) + desk_path(home.name)


def table_schema(table: AssetTable) -> dict[str, object]:
    columns = [dg.TableColumn(name, *about.partition(": ")[::2]) for name, about in table.columns.items()]
    return {"dagster/table_name": table.name, "dagster/column_schema": dg.TableSchema(columns)}


def table_preview(home: Home, db: Db, table: AssetTable, key: str | None = None) -> dict[str, Any]:
    """A snapshot, which says so and leads to what is true now."""
    rows, total, desk = table.preview(db, key, PREVIEW_ROWS), table.count(db, key), _desk(home)
    note, more = f"As of {now():%Y-%m-%d %H:%M} UTC.", {}
    if rows and "item_hash" in table.columns:
        note += " A story's id opens its present status and trail at the desk."
    if total > len(rows):
        note += f" These are {len(rows)} of {total:,} rows, problems first. The query in `all_rows` lists them all,"
        note += f" and the desk has {_link('every story', f'{desk}/stories')}."
        more["all_rows"] = dg.MetadataValue.md(f"```sql\n{table.whole_query(home.name, key)}\n```")
    return {"dagster/row_count": total, "preview": markdown_table(list(table.columns), rows, desk, note), **more}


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
    "sources_read": Check("Each source could be read at its last poll.", warns=True),
    "sentence_model": Check("The sentence model could be loaded when stories were last compared.", warns=True),
    "all_drafted": Check("No story's draft has failed, and the model has credit and is under its cap.", warns=True),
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


def check_result(home: Home, db: Db, name: str, offenders: list[Offender], asset: dg.AssetKey) -> dg.AssetCheckResult:
    shown = offenders[:OFFENDERS_SHOWN]
    title = titles(db, {each.item_hash for each in shown if each.item_hash})
    rows = [(each.row, each.item_hash, title.get(each.item_hash or ""), each.problem) for each in shown]
    first = "; ".join(_plain(f"{named or row}: {problem}") for row, _, named, problem in rows[:3])
    note = f"These are the first {len(shown)} of {len(offenders):,}." if len(shown) < len(offenders) else ""
    if title:
        table = markdown_table(["row", "item_hash", "title", "problem"], rows, _desk(home), note)
    else:
        table = markdown_table(["row", "problem"], [each[:2] for each in shown], note=note)
    return dg.AssetCheckResult(
        asset_key=asset,
        check_name=name,
        passed=not offenders,
        severity=dg.AssetCheckSeverity.WARN if CHECKS[name].warns else dg.AssetCheckSeverity.ERROR,
        description=f"{count(len(offenders), 'problem')}. {first}" if offenders else None,
        metadata={"offenders": table, "rows": ", ".join(dict.fromkeys(o.row for o in shown))} if offenders else {},
    )


@dataclass(frozen=True)
class StageReport:
    rows: int  # what this run did; the table's row count is what the partition holds
    summary: str
    offenders: Offenders = field(default_factory=dict)
    metadata: Mapping[str, Any] | None = None  # in place of the table's preview

    def result(
        self, home: Home, db: Db, table: AssetTable, key: str | None, asset: dg.AssetKey
    ) -> dg.MaterializeResult[None]:
        shown = self.metadata or table_preview(home, db, table, key)
        return dg.MaterializeResult(
            asset_key=asset,
            metadata={"summary": self.summary, ROWS_THIS_RUN: self.rows, **shown},
            check_results=[check_result(home, db, name, found, asset) for name, found in self.offenders.items()],
        )
