"""`signin`."""

import sys
from typing import Annotated

import typer

from newsposts_dagster.doors.cli.output import say
from newsposts_dagster.doors.cli.session import opened

app = typer.Typer()


@app.command()
def signin(
    editor: Annotated[str, typer.Argument(metavar="EDITOR", help="The editor's name in the config.")],
    email: Annotated[bool, typer.Option("--email", help="Send it to the editor's address instead.")] = False,
) -> None:
    """Print a link that signs an editor in to the desk."""
    from newsposts_dagster.core.clock import spell
    from newsposts_dagster.core.signin import LINK_LIFETIME, signin_link
    from newsposts_dagster.doors.desk.address import address_file, desk_url
    from newsposts_dagster.review.email.signin import mail_signin_link

    with opened() as (home, db):
        home.config.require_editor(editor)
        if email:
            say(f"Sent a link to {mail_signin_link(home.store, db, home.config, editor)}.")
        else:
            say(signin_link(home.store, db, desk_url(home), editor))
    say(f"For {spell(LINK_LIFETIME)}, whoever opens it can decide as {editor}.", sys.stderr)
    if not address_file(home).exists():
        say("The desk is not running here; start it with newsposts up.", sys.stderr)
