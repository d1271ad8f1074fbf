"""`try duplicates` and `try grounding`, which read JSON Lines."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.files import decode
from newsposts_dagster.core.text import count
from newsposts_dagster.doors.cli.output import print_json, print_table, say
from newsposts_dagster.doors.cli.session import AsJson, opened

if TYPE_CHECKING:
    from pydantic import BaseModel

app = typer.Typer()

Model = TypeVar("Model", bound="BaseModel")


@app.command()
def duplicates(
    file: Annotated[Path, typer.Argument(help="JSON Lines of id, time, title and summary, oldest first.")],
    age: Annotated[bool, typer.Option(help="Count the time between two stories against a flag.")] = True,
    sentence_model: Annotated[
        str | None, typer.Option(metavar="NAME_OR_FOLDER", help="Another sentence model, or `off`.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Flag each story that repeats an event from the 14 days before it."""
    from pydantic import BaseModel

    from newsposts_dagster.triage.encoder import load_encoder, read_story
    from newsposts_dagster.triage.scorer import compare
    from newsposts_dagster.triage.settings import DuplicateSettings

    class Headline(BaseModel):
        id: str | int
        time: datetime
        title: str
        summary: str | None = None

    rows: dict[str, Headline] = {}
    for row in _read_json_lines(file, Headline):
        if rows.setdefault(str(row.id), row) is not row:
            raise Refused(f'{file}: two rows have the id "{row.id}"')
    chosen = {"sentence_model": sentence_model or None, "age_penalty": None if age else 0}
    settings = DuplicateSettings.model_validate(chosen)
    encoder, problem = load_encoder(settings) if rows else (None, None)
    if problem:
        say(f"Warning: {problem}", sys.stderr)
    stories = [
        read_story(encoder, key, row.time.replace(tzinfo=row.time.tzinfo or UTC), row.title, row.summary or "")
        for key, row in rows.items()
    ]
    flags = {s.id: m for s, m in zip(stories, compare(stories, settings), strict=True) if m and m.flagged}
    if as_json:
        unflagged = {"duplicate_of": None, "reason": None}
        print_json(
            [
                {"id": rows[story.id].id, "event": rows[story.event].id}
                | (
                    {"duplicate_of": rows[m.earlier.id].id, "reason": m.reason}
                    if (m := flags.get(story.id))
                    else unflagged
                )
                for story in stories
            ]
        )
    else:
        lines = ((key, rows[key].title, m.earlier.id, m.earlier.text.title, m.reason) for key, m in flags.items())
        print_table(["id", "title", "repeats", "its title", "why"], lines, "No story repeats an earlier one.")


@app.command()
def grounding(
    file: Annotated[Path, typer.Argument(help="JSON Lines of id, source and claim, and optionally supported.")],
    verify: Annotated[bool, typer.Option("--verify", help="Also ask the home's verifier, once for each row.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what each claim says and its source does not."""
    from pydantic import BaseModel, StrictInt, StrictStr

    from newsposts_dagster.rules.grounding import check_grounding

    class Claim(BaseModel):
        id: StrictStr | StrictInt
        source: str
        claim: str
        supported: object = None  # a label, if it is true or false

    rows = _read_json_lines(file, Claim)
    findings = [[finding.message for finding in check_grounding(row.claim, row.source)] for row in rows]
    gaps: list[str | None] = [None] * len(rows)
    if verify:
        from newsposts_dagster.drafting.verifier import verify_claims

        with opened() as (home, db):
            verdicts = verify_claims(db, home.config, [(row.claim, row.source) for row in rows])
        findings = [[*exact, *(f.message for f in v.findings)] for exact, v in zip(findings, verdicts, strict=True)]
        gaps = [verdict.not_checked for verdict in verdicts]
    results = list(zip(rows, findings, gaps, strict=True))
    if as_json:
        print_json([{"id": r.id, "findings": f} | ({"not_checked": gap} if verify else {}) for r, f, gap in results])
    else:
        said = ((row.id, [*found, *([f"not checked: {gap}"] if gap else [])]) for row, found, gap in results)
        lines = ((name, line) for name, each in said for line in each or ["none"])
        print_table(["id", "finding"], lines, "The file has no claims.")
        for label, name in ((False, "Unsupported claims caught"), (True, "Supported claims flagged")):
            if flags := [bool(found) for row, found, _ in results if row.supported is label]:
                say(f"{name}: {sum(flags):,} of {len(flags):,} ({sum(flags) / len(flags):.0%})")
    if missed := list(filter(None, gaps)):
        say(f"{count(len(missed), 'claim')} could not be checked: {missed[0]}", sys.stderr)
        raise typer.Exit(1)


def _read_json_lines(path: Path, model: type[Model]) -> list[Model]:
    from pydantic import ValidationError

    try:
        lines = decode(path.read_bytes()).split("\n")
    except OSError as error:
        raise Refused(f"cannot read {path}: {error.strerror}") from None
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            rows += [model.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            fault = error.errors()[0]
            raise Refused(": ".join([f"{path}, line {number}", *map(str, fault["loc"][:1]), fault["msg"]])) from None
    return rows
