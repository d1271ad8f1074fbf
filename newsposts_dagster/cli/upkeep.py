"""`backup`, `restore` and `erase`."""

from pathlib import Path
from typing import Annotated

import typer

from newsposts_dagster.cli.output import say
from newsposts_dagster.cli.session import opened
from newsposts_dagster.core.text import count

app = typer.Typer()


@app.command()
def backup(file: Path) -> None:
    """Save the database to a file. It is safe while newsposts runs."""
    from newsposts_dagster.runtime.backup import backup as save

    with opened() as (home, _):
        save(home, file)
    say(f"Saved {file}. Keep newsposts.yaml, .env and data/secret.key with it.")


@app.command()
def restore(file: Path) -> None:
    """Replace the database with a backup, and pause sending. Stop newsposts up first."""
    from newsposts_dagster.runtime.backup import restore as load
    from newsposts_dagster.runtime.supervisor import only_up

    with opened() as (home, db), only_up(home.store.folder):
        kept = load(home, db, file)
    say(f"Restored {file}." + (f" The database that it replaced is saved as {kept}." if kept else ""))
    say(
        "The backup does not know about later posts. So every channel is paused, unfinished posts need a person,\n"
        "open cards are void, and stories from before now are held back as possibly posted.\n"
        "Repeat any import, retraction, correction or erasure that was made after the backup.\n"
        "Next: newsposts run, which looks for those posts; then newsposts posts, and newsposts resume."
    )


@app.command()
def erase(
    name: Annotated[str, typer.Argument(help="The name that they had under `editors`.")],
    addresses: Annotated[list[str] | None, typer.Argument(help="Their Slack id and email address.")] = None,
) -> None:
    """Replace a former editor's name, Slack id and email throughout the record. Stop newsposts up first."""
    from newsposts_dagster.review.erase import erase_editor
    from newsposts_dagster.runtime.supervisor import only_up

    with opened() as (home, db), only_up(home.store.folder):
        alias, changed = erase_editor(db, home.config, name, addresses or [])
    say(f'The record now says "{alias}", in {count(changed, "place")}.')
    say("Slack, published pages and backups are unchanged.")
