"""What commands share: their options, and the open home."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from newsposts_dagster.core.clock import now, parse_chosen_time
from newsposts_dagster.core.errors import BadUsage, Outage
from newsposts_dagster.core.files import read_up_to
from newsposts_dagster.core.newsrooms import NEWSROOM
from newsposts_dagster.core.text import explain
from newsposts_dagster.doors.cli.output import say

if TYPE_CHECKING:
    from newsposts_dagster.actions.access import Actor
    from newsposts_dagster.config import Config
    from newsposts_dagster.core.database import Db
    from newsposts_dagster.runtime.home import Home

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Item = Annotated[str, typer.Argument(metavar="ITEM", help="An item's hash, or a unique prefix of it.")]
Editor = Annotated[str, typer.Option("--as", metavar="EDITOR", help="The editor's name in the config.")]
OptionalEditor = Annotated[str | None, typer.Option("--as", metavar="EDITOR", help="Who does it, for the record.")]
Reason = Annotated[str | None, typer.Option(metavar="TEXT")]
Limit = Annotated[
    int | None, typer.Option(min=1, max=10**9, help="How many of the newest. Default: 50, or all with --json.")
]

Has = Callable[["Home", "Db"], object]  # whether a newsroom has what a command names

ROWS_SHOWN = 50
SKIMMED_BYTES = 1_000_000  # of the config, for the help


def home_path() -> Path:
    return Path(os.environ.get("NEWSPOSTS_HOME") or ".").expanduser().resolve()


def names_newsrooms() -> bool:
    """For the help, which is built before any config is read. Someone with one title is not shown the word."""
    with suppress(OSError, RuntimeError):
        return b"\nnewsrooms:" in b"\n" + read_up_to(home_path() / "newsposts.yaml", SKIMMED_BYTES)
    return False


def chosen_newsroom() -> str | None:
    return os.environ.get(NEWSROOM)


def covered(home: "Home") -> list["Home"]:
    """The newsroom that `--newsroom` names, or else all."""
    chosen = chosen_newsroom()
    return list(home.newsrooms.values()) if chosen is None else [home.newsroom(chosen)]


def covered_or_removed(home: "Home", db: "Db") -> list["Home"]:
    """As `covered`, but `--newsroom` may also name one that has left the config."""
    from newsposts_dagster.core.database import stored_newsrooms

    chosen = chosen_newsroom()
    if chosen and chosen not in home.newsrooms and chosen in stored_newsrooms(db):
        return [home.removed(chosen)]
    return covered(home)


@contextmanager
def database_errors_explained() -> Iterator[None]:
    import psycopg

    try:
        yield
    except (psycopg.OperationalError, psycopg.errors.InsufficientPrivilege) as error:
        raise Outage(f"cannot use the database: {explain(error)}") from None


@contextmanager
def whole_home(path: Path | None = None, *, tell_of_hold: bool = True) -> Iterator[tuple["Home", "Db"]]:
    """Opened as main, whatever `--newsroom` says."""
    import psycopg

    from newsposts_dagster.runtime.home import open_home
    from newsposts_dagster.store.copies import why_held

    with database_errors_explained(), open_home(path or home_path()) as home, home.store.connect() as db:
        if (before := why_held(db)) and tell_of_hold:
            say(before, sys.stderr)
        yield home, db
        with suppress(psycopg.Error):  # the command's own work is done
            if (after := why_held(db)) and after != before and tell_of_hold:
                say(after, sys.stderr)


def having(homes: list["Home"], has: Has) -> list["Home"]:
    def answer(home: "Home") -> object:
        with home.store.connect() as db:
            return has(home, db)

    return homes if len(homes) == 1 else list(filter(answer, homes))


def which_newsroom(homes: list["Home"]) -> BadUsage:
    names = ", ".join(home.name for home in homes)
    return BadUsage(f"this could mean several newsrooms: {names}. Choose one: newsposts --newsroom NAME COMMAND")


@contextmanager
def opened(needs: Has | None = None, prefers: Has | None = None) -> Iterator[tuple["Home", "Db"]]:
    """The one newsroom that a command can mean. Where none has what it `needs`, the first, which will refuse it."""
    with whole_home() as (main, main_db):
        homes = covered_or_removed(main, main_db)
        if needs:
            homes = having(homes, needs) or homes[:1]
        if prefers:
            homes = having(homes, prefers) or homes
        if len(homes) > 1:
            raise which_newsroom(homes)
        with nullcontext(main_db) if homes[0].name == main.name else homes[0].store.connect() as db:
            yield homes[0], db


def has_item(given: str) -> Has:
    from newsposts_dagster.reports.trail import matching_items

    return lambda _, db: matching_items(db, given)


def has_channel(name: str | None) -> Has:
    return lambda home, _: name in home.config.channels


def item_hash(db: "Db", given: str) -> str:
    from newsposts_dagster.reports.trail import find_item

    return find_item(db, given).item_hash


def actor(editor: str | None = None) -> "Actor":
    from newsposts_dagster.actions.access import Actor

    return Actor("command line", editor)


@contextmanager
def acting_on(
    item: str, editor: str, channel: str | None = None, *, posts: bool = False
) -> Iterator[tuple["Db", "Config", "Actor", str]]:
    """The first arguments of an action on one item. `posts` first follows any channel that the config has renamed."""
    with opened(has_item(item), has_channel(channel)) as (home, db):
        if posts:
            from newsposts_dagster.publishing.renaming import catch_up

            catch_up(home.store, db, home.config)
        yield db, home.config, actor(editor), item_hash(db, item)


def chosen_time(given: str, config: "Config") -> datetime:
    """The value of `--at`."""
    try:
        return parse_chosen_time(given, config.zone, now())
    except ValueError as error:
        raise BadUsage(f"--at: {error}") from None
