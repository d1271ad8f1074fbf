"""An editor's newsrooms, and what waits in each."""

from typing import NamedTuple

from newsposts_dagster.actions.access import Actor, listed_as
from newsposts_dagster.core.database import Db, in_newsroom, stored_newsrooms
from newsposts_dagster.reports.waiting import Waiting, count_waiting
from newsposts_dagster.runtime.home import Home


class Tab(NamedTuple):
    name: str
    waiting: Waiting


def newsrooms_of(home: Home, editor: str) -> dict[str, Home]:
    return {name: each for name, each in home.newsrooms.items() if listed_as(each.config, Actor("desk", editor))}


def tabs(db: Db, home: Home, editor: str) -> list[Tab]:
    """None for someone who works on one title."""
    if len(names := newsrooms_of(home, editor)) < 2:
        return []
    counts = dict.fromkeys(names, Waiting(0, 0, 0))
    for name in names.keys() & stored_newsrooms(db):  # one that has just been added has no tables yet
        with in_newsroom(db, name):
            counts[name] = count_waiting(db)
    return [Tab(*each) for each in counts.items()]
