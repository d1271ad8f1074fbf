"""`rename`."""

from typing import Annotated

import typer

from newsposts_dagster.doors.cli.output import say
from newsposts_dagster.doors.cli.session import opened

app = typer.Typer(help="Carry the history of a channel or a source over to its new name.")

Old = Annotated[str, typer.Argument(metavar="OLD")]
New = Annotated[str, typer.Argument(metavar="NEW")]


@app.command()
def channel(old: Old, new: New) -> None:
    """Its posts, open drafts, pause and tokens move to NEW. If the config still says OLD, that is changed too."""
    from newsposts_dagster.config import CONFIG_FILE
    from newsposts_dagster.publishing.config_changes import note_config
    from newsposts_dagster.publishing.renaming import rename_channel
    from newsposts_dagster.runtime.config_edit import rename_channel_in_config

    with opened() as (home, db):
        config = home.config
        if old in config.channels and new not in config.channels:
            note_config(db, config)
            config = rename_channel_in_config(home.path, config, old, new)
            say(f'Changed "{old}" to "{new}" in {CONFIG_FILE}.')
        say(rename_channel(home.store, config, old, new))


@app.command()
def source(old: Old, new: New) -> None:
    """Its stories, health and place in the feed move to NEW."""
    from newsposts_dagster.ingest.rename import rename_source

    with opened() as (home, db):
        say(rename_source(db, home.config, old, new))
