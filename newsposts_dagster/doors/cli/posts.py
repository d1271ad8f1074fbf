"""`posts`, `resolve`, `correct`, `retract` and `reschedule`."""

from typing import Annotated

import typer

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.core.text import one_line, shorten
from newsposts_dagster.doors.cli.listing import newest_of_each, print_json_rows, print_rows
from newsposts_dagster.doors.cli.output import say
from newsposts_dagster.doors.cli.session import (
    ROWS_SHOWN,
    AsJson,
    Editor,
    Item,
    Limit,
    acting_on,
    chosen_time,
)
from newsposts_dagster.doors.cli.wording import words

app = typer.Typer()

OneOrAll = Annotated[str | None, typer.Argument(metavar="[CHANNEL]", help="Default: every channel.")]


@app.command()
def posts(as_json: AsJson = False, limit: Limit = None) -> None:
    """Show the ledger: past, present and scheduled posts."""
    from newsposts_dagster.reports.status import list_posts

    most = limit or (None if as_json else ROWS_SHOWN)
    newest = newest_of_each(
        lambda _, db: list_posts(db, most), lambda row: row.published_at or row.due_at or now(), most
    )
    if as_json:
        print_json_rows((home, row._asdict()) for home, row in reversed(newest))
        return
    cells = []
    for home, row in reversed(newest):
        when = (at := row.published_at or row.due_at) and home.config.local(at)
        text = shorten(one_line(row.final_text), 60)
        cells.append((home, (row.item_hash[:8], row.channel, row.state, when, text, row.error or row.url)))
    print_rows(["item", "channel", "state", "when", "text", "link or reason"], cells, "No posts yet.")


@app.command()
def resolve(
    item: Item,
    channel: str,
    editor: Editor,
    posted: Annotated[str | None, typer.Option(metavar="ID", help="It is live, with this id on the platform.")] = None,
    resend: Annotated[bool, typer.Option("--resend", help="Send it again. This can post it twice.")] = False,
    drop: Annotated[bool, typer.Option("--drop", help="Give it up.")] = False,
) -> None:
    """Settle a post that is needs_person or failed."""
    from newsposts_dagster.actions import resolve as actions
    from newsposts_dagster.channels.outcomes import Posted

    if sum((bool(posted), resend, drop)) != 1:
        raise BadUsage("give exactly one of --posted ID, --resend and --drop")
    how: actions.Resolution = Posted(one_line(posted)) if posted else "resend" if resend else "drop"
    with acting_on(item, editor, channel, posts=True) as story:
        say(words(actions.resolve(*story, channel, how, warned=True)))  # by the help of --resend


@app.command()
def correct(
    item: Item,
    channel: str,
    editor: Editor,
    text: Annotated[str, typer.Option(help="The whole post, link included.")],
    revision: Annotated[int | None, typer.Option(help="The revision that your text starts from.")] = None,
) -> None:
    """Change a post's text, live or scheduled. It needs no second approval."""
    from newsposts_dagster.actions import correct as actions

    with acting_on(item, editor, channel, posts=True) as story:
        receipt = actions.correct(*story, channel, text, revision)
    say(words(receipt))
    for remark in receipt.remarks:
        say(f"! {remark}")


@app.command()
def retract(item: Item, editor: Editor, channel: OneOrAll = None) -> None:
    """Delete a live post, or stop one that has not gone out."""
    from newsposts_dagster.actions import correct as actions

    with acting_on(item, editor, channel, posts=True) as story:
        results = actions.retract(*story, channel)
    for result in results:
        if not isinstance(result, Refused):
            say(words(result))
    if refusals := [words(result) for result in results if isinstance(result, Refused)]:
        raise Refused("\n".join(refusals))


@app.command()
def reschedule(
    item: Item,
    channel: str,
    editor: Editor,
    at: Annotated[str, typer.Option(metavar="TIME", help="now, 18:30, 2027-03-01T09:00 or 90m from now.")],
) -> None:
    """Give a scheduled post another time, whatever its story's age."""
    from newsposts_dagster.actions import correct as actions

    with acting_on(item, editor, channel, posts=True) as (db, config, who, found):
        say(words(actions.reschedule(db, config, who, found, channel, chosen_time(at, config))))
