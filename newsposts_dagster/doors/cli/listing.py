"""For commands that cover every newsroom. Rows and headings name theirs, unless the home has just one title."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from newsposts_dagster.doors.cli.output import print_json, print_table, say
from newsposts_dagster.doors.cli.session import covered_or_removed, whole_home

if TYPE_CHECKING:
    from newsposts_dagster.core.database import Db
    from newsposts_dagster.runtime.home import Home

T = TypeVar("T")


def from_each(read: Callable[["Home", "Db"], T]) -> list[tuple["Home", T]]:
    """Of the newsroom that `--newsroom` names, or else of all."""
    found = []
    with whole_home() as (main, main_db):
        for home in covered_or_removed(main, main_db):
            with home.store.connect() as db:
                found.append((home, read(home, db)))
    return found


def rows_of_each(read: Callable[["Home", "Db"], Iterable[T]]) -> list[tuple["Home", T]]:
    return [(home, row) for home, rows in from_each(lambda home, db: list(read(home, db))) for row in rows]


def newest_of_each(
    read: Callable[["Home", "Db"], Iterable[T]], time: Callable[[T], Any], limit: int | None
) -> list[tuple["Home", T]]:
    """`read` gives the newest first, and each newsroom's rows keep that order."""
    from heapq import merge

    lists = ([(home, row) for row in rows] for home, rows in from_each(read))
    return list(merge(*lists, key=lambda pair: time(pair[1]), reverse=True))[:limit]


def labelled(home: "Home", row: Mapping[str, Any]) -> dict[str, Any]:
    return {"newsroom": home.name, **row} if home.has_newsrooms else dict(row)


def print_json_rows(rows: Iterable[tuple["Home", Mapping[str, Any]]]) -> None:
    print_json([labelled(home, row) for home, row in rows])


def print_rows(headers: Sequence[str], rows: Iterable[tuple["Home", Sequence[object]]], empty: str) -> None:
    rows = list(rows)
    if any(home.has_newsrooms for home, _ in rows):
        print_table(["newsroom", *headers], ((home.name, *cells) for home, cells in rows), empty)
    else:
        print_table(headers, (cells for _, cells in rows), empty)


def say_heading(home: "Home", *, first: bool) -> None:
    if home.has_newsrooms:
        say(f"{'' if first else chr(10)}== {home.name} ==")
