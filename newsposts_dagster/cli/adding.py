"""`submit` and `import`."""

import typer

app = typer.Typer()
