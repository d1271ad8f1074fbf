"""`sources` and `sources hook`."""

import sys
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from newsposts_dagster.core.text import count
from newsposts_dagster.doors.cli.listing import labelled, print_json_rows, print_rows, rows_of_each
from newsposts_dagster.doors.cli.output import print_json, say
from newsposts_dagster.doors.cli.session import AsJson, actor, opened

if TYPE_CHECKING:
    from newsposts_dagster.runtime.home import Home

app = typer.Typer()


@app.callback(invoke_without_command=True)
def sources(context: typer.Context, as_json: AsJson = False) -> None:
    """Show each source's health."""
    if context.invoked_subcommand:
        return
    from newsposts_dagster.ingest.listing import source_rows

    found = rows_of_each(lambda home, db: source_rows(db, home.config))
    if as_json:
        print_json_rows(found)
        return
    headers = ["source", "outcome", "polled", "every", "last new", "last 24h", "notes"]
    rows = ((home, _cells(home, each)) for home, each in found)
    print_rows(headers, rows, "No sources; add one under `sources` in newsposts.yaml.")


def _cells(home: "Home", each: dict[str, Any]) -> tuple[str, ...]:
    from newsposts_dagster.core.clock import now, spell
    from newsposts_dagster.ingest.push.status import PushState

    def ago(time: datetime | None) -> str:
        return f"{spell(now() - time)} ago" if time else "never"

    until = each["retry_after"]
    notes = (
        each["alert"] or each["error"],
        until and until > now() and f"not asked before {home.config.local(until)}",
        each["moved_to"] and f"read from {each['moved_to']}",
        PushState(**each["push"]).words,
    )
    times = ago(each["polled_at"]), each["every"], ago(each["last_new_at"])
    return each["name"], each["outcome"], *times, _polls(each["last_day"]), "; ".join(filter(None, notes))


def _polls(outcomes: dict[str, int]) -> str:
    kinds = (f"{polls} {'with news' if outcome == 'new' else outcome}" for outcome, polls in outcomes.items())
    return f"{count(sum(outcomes.values()), 'poll')}: {', '.join(kinds)}" if outcomes else ""


@app.command()
def hook(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The source's name, as `newsposts sources` shows it.")],
    replace: Annotated[bool, typer.Option("--replace", help="Make a new URL. The old one stops working.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a secret URL. Any POST to it polls this source now."""
    from newsposts_dagster.actions.operate import source_hook
    from newsposts_dagster.doors.desk.address import address_file, desk_url

    with opened(lambda home, _: name in home.config.named_sources) as (home, db):
        url = source_hook(db, home.config, actor(), desk_url(home), name, replace=replace)
    if as_json:
        print_json(labelled(home, {"name": name, "url": url}))
    else:
        say(url)
    if not address_file(home).exists():
        say("The desk is not running here; start it with newsposts up.", sys.stderr)
