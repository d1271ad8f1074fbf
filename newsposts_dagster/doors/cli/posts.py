"""`posts`, `resolve`, `correct`, `retract` and `reschedule`."""

from typing import TYPE_CHECKING, Annotated

import typer

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.core.text import one_line, shorten
from newsposts_dagster.doors.cli.listing import newest_of_each, print_json_rows, print_rows
from newsposts_dagster.doors.cli.output import print_json, say
from newsposts_dagster.doors.cli.post_options import ContentWarning, Replies
from newsposts_dagster.doors.cli.review import show_item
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

if TYPE_CHECKING:
    from newsposts_dagster.runtime.home import Home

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
    cells: list[tuple[Home, tuple[object, ...]]] = []
    for home, row in reversed(newest):
        when = (at := row.published_at or row.due_at) and home.config.local(at)
        text = shorten(one_line(row.final_text), 60)
        cells.append((home, (row.item_hash[:8], row.channel, row.state, when, text, row.error or row.url)))
        for number, reply in enumerate(row.replies, 1):
            text = shorten(one_line(reply["text"] or ""), 60)
            cells.append((home, ("", f"  reply {number}", reply["state"], "", text, reply["url"])))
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
    text: Annotated[str | None, typer.Option(help="The whole post, link included.")] = None,
    replies: Replies = None,
    warning: ContentWarning = None,
    revision: Annotated[int | None, typer.Option(help="The revision that your text starts from.")] = None,
) -> None:
    """Change a post's text, live or scheduled. It needs no second approval.

    To change a thread's replies, give all of them.
    """
    from newsposts_dagster.actions import correct as actions
    from newsposts_dagster.content.post_parts import Edit

    if (change := Edit(text, replies or None, warning=warning)) == Edit():
        raise BadUsage("give the new words with --text, --reply or --warning")
    with acting_on(item, editor, channel, posts=True) as story:
        receipt = actions.correct(*story, channel, change, revision)
    say(words(receipt))
    for remark in receipt.remarks:
        say(f"! {remark}")


@app.command()
def retract(
    item: Item,
    editor: Editor,
    channel: OneOrAll = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Also open a draft that can leave once this post is gone.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="With --replace, print the new draft's hash.")] = False,
) -> None:
    """Delete a live post with its replies, or stop one that has not gone out."""
    from newsposts_dagster.actions import correct as actions

    if replace:
        _retract_and_replace(item, editor, channel, as_json)
        return
    if as_json:
        raise BadUsage("--json goes with --replace")
    with acting_on(item, editor, channel, posts=True) as story:
        results = actions.retract(*story, channel)
    for result in results:
        if not isinstance(result, Refused):
            say(words(result))
    if refusals := [words(result) for result in results if isinstance(result, Refused)]:
        raise Refused("\n".join(refusals))


def _retract_and_replace(item: str, editor: str, channel: str | None, as_json: bool) -> None:
    from newsposts_dagster.actions.follow_up import retract_and_replace

    if channel is None:
        raise BadUsage("--replace needs the CHANNEL whose post is to be replaced")
    with acting_on(item, editor, channel, posts=True) as (db, config, who, found):
        replaced = retract_and_replace(db, config, who, found, channel)
        if as_json:
            print_json({"item_hash": replaced.item_hash})
            return
        short = replaced.item_hash[:8]
        say(f"{words(replaced.retraction)}\nEdit its replacement with newsposts review edit {short} {channel}\n")
        show_item(db, config, replaced.item_hash)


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
