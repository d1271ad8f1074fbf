"""`try grounding`."""

from pathlib import Path
from typing import Annotated

import typer

from newsposts_dagster.doors.cli.output import print_json, print_table
from newsposts_dagster.doors.cli.session import AsJson

app = typer.Typer()


@app.command()
def grounding(
    file: Annotated[Path, typer.Argument(help="JSON Lines of id, source and claim.")], as_json: AsJson = False
) -> None:
    """Show what each claim says and its source does not."""
    from pydantic import BaseModel, StrictInt, StrictStr

    from newsposts_dagster.doors.cli.json_lines import read_json_lines
    from newsposts_dagster.rules.grounding import check_grounding

    class Row(BaseModel):
        id: StrictStr | StrictInt
        source: str
        claim: str

    results = [
        (row.id, [finding.message for finding in check_grounding(row.claim, row.source)])
        for row in read_json_lines(file, Row)
    ]
    if as_json:
        print_json([{"id": name, "findings": findings} for name, findings in results])
    else:
        rows = ((name, finding) for name, findings in results for finding in findings or ["none"])
        print_table(["id", "finding"], rows, "The file has no claims.")
