"""`pause` and `resume`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import typer

from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.doors.cli.output import say
from newsposts_dagster.doors.cli.posts import OneOrAll
from newsposts_dagster.doors.cli.session import (
    OptionalEditor,
    actor,
    chosen_newsroom,
    covered,
    database_errors_explained,
    has_channel,
    having,
    home_path,
    which_newsroom,
    whole_home,
)
from newsposts_dagster.doors.cli.wording import words

if TYPE_CHECKING:
    from newsposts_dagster.actions.receipts import Receipt
    from newsposts_dagster.core.database import Db
    from newsposts_dagster.runtime.home import Home

app = typer.Typer()


def _meant(main: "Home", channel: str | None, editor: str | None) -> list["Home"]:
    """The newsrooms that have this channel and this editor. Where none has, the first, which will refuse."""
    homes = covered(main)
    if channel:
        homes = having(homes, has_channel(channel)) or homes[:1]
    if editor:
        homes = [home for home in homes if any(each.name == editor for each in home.config.editors)] or homes[:1]
    return homes


def _in_each(db: "Db", homes: list["Home"], act: Callable[["Home"], "Receipt"]) -> None:
    """In one transaction, so that the pauses of one command have one time, by which `resume` knows them."""
    from newsposts_dagster.core.database import in_newsroom

    for home in homes:
        home.store.connect().close()  # a new newsroom gets its schema
    done, refusals = [], []
    with db.transaction():
        for home in homes:
            with in_newsroom(db, home.name):
                try:
                    done.append(home.config.labelled(words(act(home))))
                except Refused as refusal:
                    refusals.append(home.config.labelled(words(refusal)))
    for line in done:
        say(line)
    if refusals:
        raise Refused("\n".join(refusals))


@app.command()
def pause(channel: OneOrAll = None, editor: OptionalEditor = None) -> None:
    """Stop sending. Approved posts wait, until their story passes max_age. Works even if the config is broken."""
    from newsposts_dagster.actions import operate
    from newsposts_dagster.config import load_config
    from newsposts_dagster.runtime.emergency_stop import pause_without_config

    try:
        load_config(home_path())
    except BadUsage as fault:
        with database_errors_explained():
            say(pause_without_config(home_path(), channel, fault, editor, chosen_newsroom()))
        return
    with whole_home() as (main, db):
        _in_each(db, _meant(main, channel, editor), lambda home: operate.pause(db, home.config, actor(editor), channel))


@app.command()
def resume(channel: OneOrAll = None, editor: OptionalEditor = None) -> None:
    """Start sending again. A channel that was paused on its own outlasts a pause of every channel."""
    from newsposts_dagster.actions import operate
    from newsposts_dagster.publishing.renaming import catch_up
    from newsposts_dagster.store.pauses import pause_of_all, pauses

    with whole_home() as (main, db):
        homes, paused, times = _meant(main, channel, editor), [], set()
        for home in homes:
            with home.store.connect() as own:
                catch_up(home.store, own, home.config)
                of_all = None if channel else pause_of_all(own)
                found = [of_all] if of_all else pauses(own, [channel] if channel else home.config.channels).values()
            paused += [home] if found else []
            times |= {each.at for each in found}
        if len(paused) > 1 and len(times) > 1:  # separate pauses, with reasons of their own
            raise which_newsroom(paused)
        _in_each(db, paused or homes, lambda home: operate.resume(db, home.config, actor(editor), channel))
