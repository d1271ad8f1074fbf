"""Which channels are names for one account. It is known from their first contact with the platform."""

from collections.abc import Collection
from typing import TypeVar

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db, scalar

S = TypeVar("S", bound=ChannelSettings)


def on_same_account(db: Db, name: str) -> list[str]:
    """This channel and the others of its account, whether or not they are still in the config."""
    return list(scalar(db, "SELECT on_same_account(%s)", [name]))


def shared_accounts(db: Db, names: Collection[str]) -> list[list[str]]:
    """Those of these channels that share an account, a list for each account."""
    rows = db.execute(
        """SELECT array_agg(name ORDER BY name) AS names FROM channels
           WHERE name = ANY(%s::text[]) AND account_key IS NOT NULL
           GROUP BY account_key HAVING count(*) > 1 ORDER BY 1""",
        [list(names)],
    )
    return [row.names for row in rows]


def stand_ins(db: Db, names: Collection[str]) -> dict[str, str]:
    """For each channel that is not among these, the one of them that can reach its live posts."""
    rows = db.execute(
        """SELECT gone.name, min(here.name) FROM channels gone JOIN channels here USING (account_key)
           WHERE gone.name <> ALL(%(names)s::text[]) AND here.name = ANY(%(names)s::text[]) GROUP BY gone.name""",
        {"names": list(names)},
    )
    return dict(rows.fetchall())


def served_by(db: Db, names: Collection[str], name: str) -> list[str]:
    """This channel, and those that it stands in for."""
    return [name, *(gone for gone, here in stand_ins(db, names).items() if here == name)]


def with_stand_ins(db: Db, settings: S) -> S:
    """For changing live posts: a channel that has left the config takes the settings of another on its account."""
    gone = {name: settings.channels[other] for name, other in stand_ins(db, settings.channels).items()}
    return settings.model_copy(update={"channels": settings.channels | gone}) if gone else settings
