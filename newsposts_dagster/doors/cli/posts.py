"""`posts`, `resolve`, `correct`, `retract`, `reschedule`, `pause` and `resume`."""

from typing import TYPE_CHECKING, Annotated

import typer

from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.core.text import one_line, shorten
from newsposts_dagster.doors.cli.output import print_json, print_table, say
from newsposts_dagster.doors.cli.session import (
    ROWS_SHOWN,
    AsJson,
    Editor,
    Item,
    Limit,
    actor,
    chosen_time,
    database_errors_explained,
    home_path,
    item_hash,
    opened,
)

if TYPE_CHECKING:
    from newsposts_dagster.core.database import Db
    from newsposts_dagster.runtime.home import Home

app = typer.Typer()

OneOrAll = Annotated[str | None, typer.Argument(metavar="[CHANNEL]", help="Default: every channel.")]
Signed = Annotated[str | None, typer.Option("--as", metavar="EDITOR", help="Who does it, for other editors to see.")]


def _catch_up(home: "Home", db: "Db") -> None:
    from newsposts_dagster.publishing.renaming import catch_up

    catch_up(home.store, db, home.config)


@app.command()
def posts(as_json: AsJson = False, limit: Limit = None) -> None:
    """Show the ledger: past, present and scheduled posts."""
    from newsposts_dagster.reports.status import list_posts

    with opened() as (home, db):
        rows = list_posts(db, limit or (None if as_json else ROWS_SHOWN))
    if as_json:
        print_json([row._asdict() for row in reversed(rows)])
        return
    cells = (
        (
            *(row.item_hash[:8], row.channel, row.state, home.config.local(row.published_at or row.due_at)),
            *(shorten(one_line(row.final_text), 60), row.error or row.url),
        )
        for row in reversed(rows)
    )
    print_table(["item", "channel", "state", "when", "text", "link or reason"], cells, "No posts yet.")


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
    from newsposts_dagster.actions.resolve import resolve as settle
    from newsposts_dagster.channels.outcomes import Posted

    if sum((bool(posted), resend, drop)) != 1:
        raise BadUsage("give exactly one of --posted ID, --resend and --drop")
    with opened() as (home, db):
        _catch_up(home, db)
        action = Posted(one_line(posted)) if posted else None
        post = settle(db, home.config, editor, item_hash(db, item), channel, action or ("resend" if resend else "drop"))
    say(f"Post {post.name} is {'recorded as published' if posted else 'scheduled again' if resend else 'dropped'}.")
    if resend and post.doubted:
        say("Warning: the first send may have worked, so this can post a duplicate.")


@app.command()
def correct(
    item: Item,
    channel: str,
    editor: Editor,
    text: Annotated[str, typer.Option(help="The whole post, link included.")],
    revision: Annotated[int | None, typer.Option(help="The revision that your text starts from.")] = None,
) -> None:
    """Change a post's text, live or scheduled. It needs no second approval."""
    from newsposts_dagster.actions import correct as posts

    with opened() as (home, db):
        _catch_up(home, db)
        try:
            receipt = posts.correct(db, home.config, actor(editor), item_hash(db, item), channel, text, revision)
        except posts.CorrectedMeanwhile as late:
            step = f"Start from that, and add --revision {late.latest.revision_id}"
            raise Refused(f"{late}:\n\n{late.latest.text}\n\n{step}") from None
    say(receipt.message)
    for remark in receipt.remarks:
        say(f"! {remark}")


@app.command()
def retract(item: Item, editor: Editor, channel: OneOrAll = None) -> None:
    """Delete a live post, or stop one that has not gone out."""
    from newsposts_dagster.actions import correct as posts

    with opened() as (home, db):
        _catch_up(home, db)
        receipts = posts.retract(db, home.config, actor(editor), item_hash(db, item), channel)
    for receipt in receipts:
        if not receipt.refused:
            say(receipt.message)
    if refusals := [receipt.message for receipt in receipts if receipt.refused]:
        raise Refused("\n".join(refusals))


@app.command()
def reschedule(
    item: Item,
    channel: str,
    editor: Editor,
    at: Annotated[str, typer.Option(metavar="TIME", help="now, 18:30, 2027-03-01T09:00 or 90m from now.")],
) -> None:
    """Give a scheduled post another time, whatever its story's age."""
    from newsposts_dagster.actions import correct as posts

    with opened() as (home, db):
        _catch_up(home, db)
        time = chosen_time(at, home.config)
        say(posts.reschedule(db, home.config, actor(editor), item_hash(db, item), channel, time).message)


def _set_paused(channel: str | None, paused: bool, editor: str | None) -> None:
    from newsposts_dagster.publishing.holds import set_paused

    with opened() as (home, db):
        if not paused:  # nothing may delay a pause
            _catch_up(home, db)
        if editor:
            home.config.require_editor(editor)
        say(set_paused(db, home.config, channel, paused, editor))


@app.command()
def pause(channel: OneOrAll = None, editor: Signed = None) -> None:
    """Stop sending. Approved posts wait, until their story passes max_age. Works even if the config is broken."""
    try:
        _set_paused(channel, True, editor)
    except BadUsage as fault:
        from newsposts_dagster.runtime.emergency_stop import pause_without_config

        with database_errors_explained():
            say(pause_without_config(home_path(), channel, fault, editor))


@app.command()
def resume(channel: OneOrAll = None, editor: Signed = None) -> None:
    """Start sending again. A channel that was paused on its own outlasts a pause of every channel."""
    _set_paused(channel, False, editor)
