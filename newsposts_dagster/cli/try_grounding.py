"""`try grounding`."""

import typer

app = typer.Typer()
