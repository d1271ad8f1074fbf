"""Each channel's account, which is known from its first contact with the platform, and its stored tokens."""

from collections.abc import Collection
from typing import TypeVar

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db

S = TypeVar("S", bound=ChannelSettings)


def on_same_account(db: Db, name: str) -> list[str]:
    """This channel and the others of its account, whether or not they are still in the config."""
    return db.one(list[str], "SELECT on_same_account(%s)", [name])


def shared_accounts(db: Db, names: Collection[str]) -> list[list[str]]:
    """Those of these channels that share an account, a list for each account."""
    query = """SELECT array_agg(name ORDER BY name) FROM channels
               WHERE name = ANY(%s::text[]) AND account_key IS NOT NULL
               GROUP BY account_key HAVING count(*) > 1 ORDER BY 1"""
    return db.all(list[str], query, [list(names)])


def stand_ins(db: Db, names: Collection[str]) -> dict[str, str]:
    """For each channel that has left the config, the configured one on its account, which can reach its live posts."""
    query = """SELECT gone.name, min(here.name) FROM channels gone JOIN channels here USING (account_key)
               WHERE gone.name <> ALL(%(names)s::text[]) AND here.name = ANY(%(names)s::text[]) GROUP BY gone.name"""
    return dict(db.all(tuple[str, str], query, {"names": list(names)}))


def served_by(db: Db, names: Collection[str], name: str) -> list[str]:
    """This channel, and those that it stands in for."""
    return [name, *(gone for gone, here in stand_ins(db, names).items() if here == name)]


def with_stand_ins(db: Db, settings: S) -> S:
    """For changing live posts: a channel that has left the config takes the settings of another on its account."""
    gone = {name: settings.channels[other] for name, other in stand_ins(db, settings.channels).items()}
    return settings.model_copy(update={"channels": settings.channels | gone}) if gone else settings


def sealed_tokens(db: Db, name: str, destination: str) -> bytes | None:
    query = "SELECT sealed FROM credentials WHERE channel = %s AND concealed(destination) = concealed(%s)"
    return db.first(bytes, query, [name, destination])


def store_tokens(db: Db, name: str, destination: str, sealed: bytes) -> None:
    db.execute(
        """INSERT INTO credentials (channel, destination, sealed) VALUES (%s, %s, %s) ON CONFLICT (channel)
           DO UPDATE SET destination = excluded.destination, sealed = excluded.sealed, stored_at = now()""",
        [name, destination, sealed],
    )
