"""`submit` and `import`."""

from pathlib import Path
from typing import Annotated

import typer

from newsposts_dagster.cli.output import say
from newsposts_dagster.cli.session import opened
from newsposts_dagster.core.text import count

app = typer.Typer()


@app.command()
def submit(url: Annotated[str, typer.Argument(metavar="URL", help="The story's page.")]) -> None:
    """Add a story by hand. It is drafted for every channel, and waits for approval like any other."""
    from newsposts_dagster.ingest.submit import submit as submit_story

    with opened() as (home, db):
        say(submit_story(db, home.config, url, by="the command line").message)


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A list of links, or a CSV, of up to 50 MB.")],
) -> None:
    """Mark links as already posted by another tool, so that none is offered again."""
    from newsposts_dagster.ingest.history import import_links
    from newsposts_dagster.ingest.link_file import read_link_file

    found = read_link_file(file)
    with opened() as (_, db):
        stories = import_links(db, found.links, file.name)
    say(f"Marked {count(stories['marked'], 'story', 'stories')} as already posted.")
    if stories["withdrawn"]:
        say(f"Withdrew {stories['withdrawn']:,} of them from the queue, review or the schedule.")
    if stories["known"]:
        say(f"Left {stories['known']:,} unchanged: imported before, or posted from here.")
    say(f"{count(found.without_link, 'row')} had no link.")
