"""`try duplicates`."""

import typer

app = typer.Typer()
