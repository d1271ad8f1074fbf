"""`digest`."""

import sys
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated

import typer

from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.doors.cli.output import print_json, say
from newsposts_dagster.doors.cli.session import AsJson, opened

app = typer.Typer()


def _day(given: str, today: date) -> date:
    try:
        day = {"today": today, "yesterday": today - timedelta(days=1)}.get(given) or date.fromisoformat(given)
    except ValueError:
        raise BadUsage(f'--day: "{given}" is not a day; write it like {today}, today or yesterday') from None
    if not date(2000, 1, 1) <= day <= today:
        raise BadUsage(f"--day: {day} {'has not begun' if day > today else 'is too long ago'}; today is {today}")
    return day


@app.command()
def digest(
    day: Annotated[str, typer.Option("--day", metavar="DAY", help="A date, today or yesterday.")] = "today",
    send: Annotated[bool, typer.Option("--send", help="Send it now, to whoever has not had this day's.")] = False,
    resend: Annotated[
        bool, typer.Option("--resend", help="Send it also to those who may have had it, who can get a second copy.")
    ] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also save the email's HTML.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print today's trends digest so far. Nothing is sent without --send."""
    from newsposts_dagster.core.clock import now
    from newsposts_dagster.digest.assembly import assemble
    from newsposts_dagster.digest.checks import check_deliveries
    from newsposts_dagster.digest.days import day_of
    from newsposts_dagster.digest.delivery import deliver
    from newsposts_dagster.digest.layout import as_html, as_text
    from newsposts_dagster.digest.summaries import summarise_day, working_on
    from newsposts_dagster.runtime.digest_sorter import DigestSorter

    with opened() as (home, db):
        config = home.config
        chosen = _day(day, day_of(config, now()))
        if (send or resend) and not (config.digest_rules.to or config.digest_rules.slack):
            raise BadUsage("there is nobody to send it to; set digest.to or digest.slack in newsposts.yaml")
        with working_on(db, chosen):
            summarise_day(db, config, chosen, DigestSorter(config))
            made = assemble(db, config, chosen)
            if html:
                html.write_text(as_html(made), encoding="utf-8")
            if as_json:
                print_json(made.model_dump(mode="json"))
            else:
                say(as_text(made).rstrip())
            if send or resend:
                say(deliver(db, config, chosen, resend=resend).summary, sys.stderr)
                raise typer.Exit(bool(check_deliveries(db, chosen)["delivered"]))
