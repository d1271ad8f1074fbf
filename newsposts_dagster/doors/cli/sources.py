"""`sources`."""

from datetime import datetime, timedelta
from typing import Any

import typer

from newsposts_dagster.core.secrets import redact
from newsposts_dagster.doors.cli.output import print_json, print_table
from newsposts_dagster.doors.cli.session import AsJson, opened

app = typer.Typer()

_STORED = ("outcome", "error", "polled_at", "last_new_at", "retry_after")


@app.command()
def sources(as_json: AsJson = False) -> None:
    """Show each source's health."""
    from newsposts_dagster.core.clock import now, spell
    from newsposts_dagster.ingest import health
    from newsposts_dagster.ingest.source_state import known_sources

    with opened() as (home, db):
        config = home.config
        known, troubles = known_sources(db, config), health.troubles(db, config)
        recent = health.recent_outcomes(db, timedelta(days=1))
    found: list[dict[str, Any]] = [
        {
            "name": source.label,
            "url": redact(source.address),
            **{key: getattr(row, key, None) for key in _STORED},
            "failures": row.failures if row else 0,
            "moved_to": row and row.cursor.get("url"),
            "alert": health.describe(troubles[source.label], config) if row and source.label in troubles else None,
            "last_day": recent.get(source.label, {}),
        }
        for source in config.sources
        for row in [known.get(source.label)]
    ]
    if as_json:
        print_json(found)
        return

    def ago(time: datetime | None) -> str:
        return f"{spell(now() - time)} ago" if time else "never"

    def cells(each: dict[str, Any]) -> tuple[str, ...]:
        until = each["retry_after"]
        notes = (
            each["alert"] or each["error"],
            until and until > now() and f"not asked before {config.local(until)}",
            each["moved_to"] and f"read from {each['moved_to']}",
        )
        day = ", ".join(f"{polls} {outcome}" for outcome, polls in each["last_day"].items())
        times = ago(each["polled_at"]), ago(each["last_new_at"])
        return each["name"], each["outcome"], *times, day, "; ".join(filter(None, notes))

    headers = ["source", "outcome", "polled", "last new", "last 24h", "notes"]
    print_table(headers, map(cells, found), "No sources; add one under `sources` in newsposts.yaml.")
