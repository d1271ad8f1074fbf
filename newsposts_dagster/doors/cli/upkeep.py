"""`backup`, `restore`, `release` and `erase`."""

from pathlib import Path
from typing import Annotated

import typer

from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.text import count
from newsposts_dagster.doors.cli.output import say
from newsposts_dagster.doors.cli.session import opened

app = typer.Typer()

AFTER_RESTORE = """\
This database does not know about later posts. So every channel is paused, unfinished posts need a person,
open cards are void, and stories from before now are held back as possibly posted.
Repeat any import, retraction, correction or erasure that it lacks.
Next: newsposts run, which looks for those posts; then newsposts posts, and newsposts resume."""


@app.command()
def backup(file: Path) -> None:
    """Save the database to a file. It is safe while newsposts runs."""
    from newsposts_dagster.runtime.upkeep.backup import backup as save

    with opened() as (home, _):
        save(home, file)
    say(f"Saved {file}. Keep newsposts.yaml, .env and data/secret.key with it.")


@app.command()
def restore(file: Path) -> None:
    """Replace the database with a backup, and pause sending. Stop newsposts up first."""
    from newsposts_dagster.runtime.up.supervisor import only_up
    from newsposts_dagster.runtime.upkeep.backup import restore as load

    with opened(tell_of_hold=False) as (home, db), only_up(home.store.folder):
        kept = load(home, db, file)
    say(f"Restored {file}." + (f" The database that it replaced is saved as {kept}." if kept else ""))
    say(AFTER_RESTORE)


@app.command()
def release(
    moved: Annotated[
        bool, typer.Option("--moved", help="It was only moved, and no other copy has run or will. Nothing is lost.")
    ] = False,
    restored: Annotated[
        bool, typer.Option("--restored", help="It is a copy or an earlier state. Treat it as a restored backup.")
    ] = False,
) -> None:
    """End the hold on a database that may be a copy, or may have gone back in time."""
    from newsposts_dagster.store.copies import release_moved, release_restored

    if moved == restored:
        raise BadUsage("say which it is, with either --moved or --restored; see newsposts release --help")
    with opened(tell_of_hold=False) as (home, db):
        (release_moved if moved else release_restored)(home.store, db)
    say("Released. Open cards and scheduled posts carry on." if moved else f"Released.\n{AFTER_RESTORE}")


@app.command()
def erase(
    name: Annotated[str, typer.Argument(help="The name that they had under `editors`.")],
    addresses: Annotated[list[str] | None, typer.Argument(help="Their Slack id and email address.")] = None,
) -> None:
    """Replace a former editor's name, Slack id and email throughout the record. Stop newsposts up first."""
    from newsposts_dagster.actions.erase import erase_editor
    from newsposts_dagster.runtime.up.supervisor import only_up

    with opened() as (home, db), only_up(home.store.folder):
        alias, changed = erase_editor(db, home.config, name, addresses or [])
    say(f'The record now says "{alias}", in {count(changed, "place")}.')
    say("Slack, published pages and backups are unchanged.")
