"""`changed`: the approved posts that are held because their source has changed."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.doors.cli.listing import print_json_rows, rows_of_each
from newsposts_dagster.doors.cli.output import print_json, say
from newsposts_dagster.doors.cli.session import AsJson, OptionalEditor, actor, has_item, item_hash, opened
from newsposts_dagster.doors.cli.wording import words

if TYPE_CHECKING:
    from newsposts_dagster.actions.source_changes import Choice
    from newsposts_dagster.core.database import Db
    from newsposts_dagster.review.source_change import SourceChange
    from newsposts_dagster.runtime.home import Home

app = typer.Typer()

FIRST_CHANGE = 1  # whoever answers knows of a change, so while there has been only one it need not be listed first


@app.command()
def changed(
    item: Annotated[str | None, typer.Argument(metavar="[ITEM]", help="Default: list every held story.")] = None,
    send: Annotated[bool, typer.Option("--send", help="Send its posts as they were approved.")] = False,
    redraft: Annotated[bool, typer.Option("--redraft", help="Draft them again from the new words.")] = False,
    drop: Annotated[bool, typer.Option("--drop", help="Give them up.")] = False,
    editor: OptionalEditor = None,
    as_json: AsJson = False,
) -> None:
    """Show the posts that are held because their source has changed, or send, redraft or drop one story's."""
    from newsposts_dagster.actions.source_changes import answer_source_change
    from newsposts_dagster.review.source_change import printed_version

    flags: dict[Choice, bool] = {"send": send, "redraft": redraft, "drop": drop}
    choices = [choice for choice, given in flags.items() if given]
    if (choices or editor) and not (len(choices) == 1 and item and editor):
        raise BadUsage("to answer, give ITEM, one of --send, --redraft and --drop, and --as EDITOR")
    if not item:
        _list(rows_of_each(lambda _, db: _held(db, None)), as_json)
        return
    with opened(has_item(item)) as (home, db):
        story = item_hash(db, item)
        if not editor:
            _list([(home, change) for change in _held(db, story)], as_json)
            return
        printed = printed_version(db, story)
        seen = FIRST_CHANGE if printed is None else printed
        said = words(answer_source_change(db, home.config, actor(editor), story, choices[0], seen=seen))
    if as_json:
        print_json({"item_hash": story, "message": said})
    else:
        say(said)


def _held(db: "Db", story: str | None) -> list["SourceChange"]:
    from newsposts_dagster.review.source_change import held_changes, mark_change_printed

    changes = [change for change in held_changes(db) if story in (None, change.item_hash)]
    for change in changes:
        mark_change_printed(db, change)
    return changes


def _list(changes: list[tuple["Home", "SourceChange"]], as_json: bool) -> None:
    if as_json:
        print_json_rows((home, asdict(change)) for home, change in changes)
        return
    for home, change in changes:
        newsroom = f"{home.name}  " if home.has_newsrooms else ""
        say(f"{newsroom}{change.item_hash[:8]}  {change.title}  (held on {', '.join(change.held)})")
        for line in change.lines():
            say(f"  ! {line}")
    how = "Answer with: newsposts changed ITEM (--send | --redraft | --drop) --as EDITOR"
    say(how if changes else "No post is held for a change at its source.")
