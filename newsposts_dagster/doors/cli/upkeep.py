"""`backup`, `restore`, `release`, `erase`, `rename` and `claim`."""

from pathlib import Path
from typing import Annotated

import typer

from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.newsrooms import MAIN
from newsposts_dagster.core.text import count
from newsposts_dagster.doors.cli.output import say
from newsposts_dagster.doors.cli.session import (
    Has,
    actor,
    chosen_newsroom,
    covered_or_removed,
    has_channel,
    names_newsrooms,
    opened,
    whole_home,
)

app = typer.Typer()
rename = typer.Typer(help="Carry the history of a channel or a source over to its new name.")

Old = Annotated[str, typer.Argument(metavar="OLD")]
New = Annotated[str, typer.Argument(metavar="NEW")]

TOKENS_REVOKED = "Any API token is revoked; make new ones with newsposts token."
AFTER_RESTORE = """\
This database does not know about later posts. So every channel is paused, unfinished posts need a person,
open reviews are void, and stories from before now are held back as possibly posted.
Repeat any import, retraction, correction or erasure that it lacks.
Next: newsposts run, which looks for those posts; then newsposts posts, and newsposts resume."""


def _for_all(command: str) -> None:
    if chosen_newsroom() is not None:
        raise BadUsage(f"{command} applies to every newsroom at once; leave out --newsroom")


@app.command()
def backup(file: Path) -> None:
    """Save the database to a file. It is safe while newsposts runs."""
    from newsposts_dagster.runtime.backup import backup as save

    with whole_home() as (home, db):
        for each in covered_or_removed(home, db):
            each.store.connect().close()  # a new newsroom gets its schema
        save(home, file, chosen_newsroom())
    say(f"Saved {file}. Keep newsposts.yaml, .env and data/secret.key with it.")


@app.command()
def restore(file: Path) -> None:
    """Replace the database with a backup, and pause sending. Stop up or serve first."""
    from newsposts_dagster.runtime.backup import restore as load
    from newsposts_dagster.runtime.up.supervisor import up_lock

    with whole_home(tell_of_hold=False) as (home, db), up_lock(home.store.folder):
        replaced, paused, kept = load(home, db, file, chosen_newsroom())
    say(f"Restored {file}." + (f" The database that it replaced is saved as {kept}." if kept else ""))
    if home.has_newsrooms:
        scope = "every newsroom" if home.newsrooms.keys() <= set(paused) else "no other newsroom"
        say(f"Replaced: {', '.join(sorted(replaced))}. What follows holds for {scope}.")
    if MAIN in paused:
        say(TOKENS_REVOKED)
    say(AFTER_RESTORE)


@app.command()
def release(
    moved: Annotated[
        bool, typer.Option("--moved", help="It was only moved, and no other copy has run or will. Nothing is lost.")
    ] = False,
    restored: Annotated[
        bool, typer.Option("--restored", help="It is a copy or an earlier state. Treat it as a restored backup.")
    ] = False,
) -> None:
    """End the hold on a database that may be a copy, or may have gone back in time."""
    from newsposts_dagster.actions import operate

    if moved == restored:
        raise BadUsage("say which it is, with either --moved or --restored; see newsposts release --help")
    _for_all("release")
    with whole_home(tell_of_hold=False) as (home, db):
        operate.release(db, home.config, actor(), home.store, moved=moved)
    say(
        "Released. Open reviews and scheduled posts carry on."
        if moved
        else f"Released. {TOKENS_REVOKED}\n{AFTER_RESTORE}"
    )


@app.command()
def erase(
    name: Annotated[str, typer.Argument(help="The name that they had under `editors`.")],
    addresses: Annotated[list[str] | None, typer.Argument(help="Their Slack id and email address.")] = None,
) -> None:
    """Replace a former editor's name, Slack id and email throughout the record. Stop up or serve first."""
    from newsposts_dagster.actions import operate
    from newsposts_dagster.runtime.up.supervisor import up_lock

    _for_all("erase")
    with whole_home() as (home, db), up_lock(home.store.folder):
        alias, changed = operate.erase(db, home.config, actor(), name, addresses or [])
    say(f'The record now says "{alias}", in {count(changed, "place")}.')
    say("Slack, published pages and backups are unchanged.")


def _knew(table: str, name: str) -> Has:
    return lambda _, db: db.one(bool, f"SELECT EXISTS (SELECT FROM {table} WHERE name = %s)", [name])


@rename.command()
def channel(old: Old, new: New) -> None:
    """Its posts, open drafts, pause and tokens move to NEW. If the config still says OLD, that is changed too."""
    from newsposts_dagster.actions.operate import rename_channel
    from newsposts_dagster.config import CONFIG_FILE
    from newsposts_dagster.publishing.config_changes import note_config
    from newsposts_dagster.runtime.config_edit import rename_channel_in_config

    with opened(lambda home, _: {old, new} & home.config.channels.keys(), _knew("channels", old)) as (home, db):
        config = home.config
        if old in config.channels and new not in config.channels:
            note_config(db, config)
            config = rename_channel_in_config(home.path, config, old, new)
            say(f'Changed "{old}" to "{new}" in {CONFIG_FILE}.')
        say(rename_channel(db, config, actor(), home.store, old, new))


@rename.command()
def source(old: Old, new: New) -> None:
    """Its stories, health and place in the feed move to NEW."""
    from newsposts_dagster.actions.operate import rename_source

    with opened(lambda home, _: new in home.config.named_sources, _knew("sources", old)) as (home, db):
        say(rename_source(db, home.config, actor(), old, new))


@rename.command(hidden=not names_newsrooms())
def newsroom(old: Old, new: New) -> None:
    """All its history moves to NEW. If the config still says OLD, that is changed too. Stop up or serve first."""
    from newsposts_dagster.actions.newsrooms import rename_newsroom
    from newsposts_dagster.config import CONFIG_FILE
    from newsposts_dagster.runtime.config_edit import rename_newsroom_in_config
    from newsposts_dagster.runtime.up.supervisor import up_lock

    def edit_config() -> None:
        rename_newsroom_in_config(home.path, old, new)
        say(f'Changed "{old}" to "{new}" in {CONFIG_FILE}.')

    with whole_home() as (home, db), up_lock(home.store.folder):
        if old in home.newsrooms:
            home.store.of(old).connect().close()  # a new newsroom gets its schema
        say(rename_newsroom(db, home.config, actor(), home.store, old, new, edit_config))


@app.command(hidden=not names_newsrooms())
def claim(name: Annotated[str, typer.Argument(metavar="CHANNEL")]) -> None:
    """Take over a channel's account from a newsroom that no longer uses it. What that one posted counts as posted."""
    from newsposts_dagster.actions.newsrooms import claim_account

    with opened(has_channel(name)) as (home, db):
        say(claim_account(db, home.config, actor(), home.store, home.main.config, name))
