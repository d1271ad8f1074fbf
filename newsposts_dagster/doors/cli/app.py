"""The list of commands."""

import os
from pathlib import Path
from typing import Annotated

import typer

from newsposts_dagster.core.newsrooms import NEWSROOM
from newsposts_dagster.doors.cli import (
    changed,
    clips,
    compose,
    digest,
    learning,
    pause,
    posts,
    preview,
    report,
    review,
    run,
    serve,
    setup,
    sources,
    status,
    submit,
    tokens,
    try_rules,
    upkeep,
)
from newsposts_dagster.doors.cli.session import names_newsrooms

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"newsposts {version('newsposts')}")
        raise typer.Exit


@app.callback()
def choose_home(
    home: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The home folder. Default: NEWSPOSTS_HOME, or this folder.")
    ] = None,
    newsroom: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this newsroom.", hidden=not names_newsrooms())
    ] = None,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Watches news sources, drafts a post per channel, has an editor approve it, and publishes it exactly once."""
    if home:
        os.environ["NEWSPOSTS_HOME"] = str(home)
    if newsroom is not None:
        os.environ[NEWSROOM] = newsroom


_EVERY_DAY = (status, submit, compose, preview, posts, pause, changed, report, digest)
for part in (setup, run, serve, *_EVERY_DAY, tokens, upkeep):
    app.add_typer(part.app)
review.app.command("not-repeat")(learning.not_repeat)
app.add_typer(sources.app, name="sources")
app.add_typer(learning.app, name="learning", no_args_is_help=True)
app.add_typer(review.app, name="review", no_args_is_help=True)
app.add_typer(clips.app, name="batch", no_args_is_help=True)
app.add_typer(upkeep.rename, name="rename", no_args_is_help=True)
app.add_typer(try_rules.app, name="try", no_args_is_help=True)
