"""`report`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.doors.cli.listing import from_each, labelled, say_heading
from newsposts_dagster.doors.cli.output import print_json, print_table, say
from newsposts_dagster.doors.cli.session import AsJson

if TYPE_CHECKING:
    from newsposts_dagster.core.database import Db
    from newsposts_dagster.reports.health import Health
    from newsposts_dagster.runtime.home import Home

app = typer.Typer()

ROWS_A_SECTION = 20


@app.command()
def report(
    section: Annotated[str | None, typer.Argument(help="Only this section, such as sources or reviews.")] = None,
    days: Annotated[int | None, typer.Option(min=1, max=3660, help="The period, today included. Default: 14.")] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Show the health figures, and what they say to fix."""
    from newsposts_dagster.core.settings import suggest
    from newsposts_dagster.reports import export
    from newsposts_dagster.reports.health import DAYS, read_health
    from newsposts_dagster.reports.sections import SECTIONS
    from newsposts_dagster.runtime.health.monitor import observe

    if as_json and as_csv:
        raise BadUsage("choose --json or --csv, not both")
    if section is not None and section not in (names := ["fixes", "totals", *SECTIONS]):
        raise BadUsage(f'there is no section "{section}"; {suggest(section, names)}')

    def read(home: "Home", db: "Db") -> "Health":
        observe(db, home)
        return read_health(db, home.config, home.config.named_sources, days or DAYS)

    found = from_each(read)
    if as_json:
        whole = _joined([(home, export.as_json(health)) for home, health in found])
        print_json(whole[section] if section else whole)
    elif as_csv:
        rows = [labelled(home, row) for home, health in found for row in export.csv_rows(health, section)]
        print(export.csv_text(rows), end="")
    else:
        for home, health in found:
            say_heading(home, first=home is found[0][0])
            _show(health, section)


def _joined(reports: list[tuple["Home", dict[str, Any]]]) -> dict[str, Any]:
    """Each section has the rows of all. Over several newsrooms, one that is a single row becomes a list of them."""
    joined: dict[str, Any] = {}
    for name, first in reports[0][1].items():
        single = isinstance(first, dict)
        rows = [labelled(home, row) for home, each in reports for row in ([each[name]] if single else each[name])]
        joined[name] = rows[0] if single and len(reports) == 1 else rows
    return joined


def _show(health: "Health", only: str | None) -> None:
    from newsposts_dagster.reports.sections import SECTIONS

    say(f"Health since {health.settings.local(health.since)}")
    if only in (None, "totals"):
        say(" · ".join(f"{label}: {figure}" for label, figure in health.headlines.items()))
    if only in (None, "fixes"):
        say("\nWHAT TO FIX")
        for fix in health.fixes:
            say(f"{'!' if fix.urgent else '-'} {fix.problem} {fix.step}")
        if not health.fixes:
            say("Nothing stands out.")
    for name, section in SECTIONS.items():
        if only in (None, name):
            most = None if only or name == "days" else ROWS_A_SECTION
            say(f"\n{section.title.upper()}")
            print_table(list(section.shown.values()), health.cells(name, most), section.empty)
            if most and (more := len(health.tables[name]) - most) > 0:
                say(f"and {more:,} more: newsposts report {name}")
