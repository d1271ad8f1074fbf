"""`compose` and `again`: posts that no source brought."""

from typing import Annotated

import typer

from newsposts_dagster.doors.cli.listing import labelled
from newsposts_dagster.doors.cli.output import print_json, say
from newsposts_dagster.doors.cli.post_options import Alts, ContentWarning, Images, KeepsOrder, Replies, image_files
from newsposts_dagster.doors.cli.review import show_item
from newsposts_dagster.doors.cli.session import AsJson, Editor, Item, actor, has_item, item_hash, opened

app = typer.Typer()

Only = Annotated[list[str] | None, typer.Option("--only", metavar="CHANNEL", help="Just here; repeat for more.")]


@app.command(cls=KeepsOrder)
def compose(
    context: typer.Context,
    editor: Editor,
    text: Annotated[str, typer.Option(help="The post. Each channel adds its hashtags and the link.")],
    link: Annotated[str, typer.Option(metavar="URL", help="The page that it is about.")] = "",
    replies: Replies = None,
    images: Images = None,
    alts: Alts = None,
    warning: ContentWarning = None,
    only: Only = None,
    key: Annotated[str | None, typer.Option("--key", metavar="KEY", help="A known key changes nothing.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a post from nothing. It waits for approval like any other."""
    from newsposts_dagster.actions import compose as actions

    files, who = image_files(context, images, alts), actor(editor)
    with opened() as (home, db):
        attached = [file.upload(db, home.config, who) for file in files]
        composition = actions.Composition(text, link, replies or (), attached, warning, only or (), key=key)
        composed = actions.compose(db, home.config, who, composition)
        if as_json:
            print_json(labelled(home, {"item_hash": composed.item_hash}))
            return
        if not composed.is_new:
            say("That key is known, so nothing changed.\n")
        show_item(db, home.config, composed.item_hash)


@app.command()
def again(
    item: Item,
    editor: Editor,
    only: Only = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="The angle that the model should take.")] = None,
    as_json: AsJson = False,
) -> None:
    """Draft a further post about a posted story, with a new angle."""
    from newsposts_dagster.actions.follow_up import share_again

    with opened(has_item(item)) as (home, db):
        further = share_again(db, home.config, actor(editor), item_hash(db, item), only or (), note)
        if as_json:
            print_json(labelled(home, {"item_hash": further.item_hash}))
            return
        if not further.is_new:
            say(f"A further post waits already, as {further.item_hash[:8]}, so nothing changed.\n")
        show_item(db, home.config, further.item_hash)
