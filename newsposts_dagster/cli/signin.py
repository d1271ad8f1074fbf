"""`signin`."""

import typer

app = typer.Typer()
