"""`connect`."""

from typing import Annotated

import typer

from newsposts_dagster.core.errors import Refused
from newsposts_dagster.doors.cli.output import say
from newsposts_dagster.doors.cli.session import opened

app = typer.Typer()


@app.command()
def connect(name: Annotated[str, typer.Argument(metavar="CHANNEL", help="The channel's name in the config.")]) -> None:
    """Sign in to a channel's account, or check the credential in its settings. Nothing is posted."""
    from newsposts_dagster.channels.toolkit.oauth import OAuthChannel
    from newsposts_dagster.core.settings import suggest
    from newsposts_dagster.doors.cli.oauth_redirect import visit
    from newsposts_dagster.publishing.connect import connect
    from newsposts_dagster.publishing.doctor import examine_channel
    from newsposts_dagster.publishing.holds import retry_held_now

    with opened() as (home, db):
        if (channel := home.config.channels.get(name)) is None:
            raise Refused(f'there is no channel "{name}"; {suggest(name, home.config.channels)}')
        if not isinstance(channel, OAuthChannel):
            say(f"A channel of kind {channel.kind} has no sign-in, so its settings are checked instead.")
        elif channel.token:
            say("Its settings give a `token`, so that is checked instead. To sign in, replace it with `client_id`.")
        else:
            connect(home.store, db, name, channel, visit)
            say("Signed in. The tokens are stored, encrypted, in the database.")
        for found in examine_channel(home.store, name, channel):
            if found.level == "broken":
                raise Refused(f'channel "{name}": {found.detail}')
            say(f"{'Connected to' if found.level == 'ok' else 'Warning:'} {found.detail}")
        retry_held_now(db)
