"""Each channel's account, which is known from its first contact with the platform, and its stored tokens."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, TypeVar

from psycopg import sql

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db

S = TypeVar("S", bound=ChannelSettings)


class Owner(NamedTuple):
    account_key: str
    newsroom: str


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


def claim(db: Db, destination: str, account: str, *, on_any_server: bool = False) -> Owner:
    """The newsroom that first reaches an account owns it."""
    query = """SELECT account_key, newsroom FROM account_owners
               WHERE account_key LIKE '%%' || concealed(%s) AND newsroom <> %s"""
    if on_any_server and (other := db.first(Owner, query, [account, db.newsroom])):
        return other
    key = db.one(str, "SELECT concealed(%s) || concealed(%s)", [destination, account])
    db.execute("INSERT INTO account_owners VALUES (%s, %s) ON CONFLICT DO NOTHING", [key, db.newsroom])
    return db.one(Owner, "SELECT account_key, newsroom FROM account_owners WHERE account_key = %s", [key])


def ownership_script(db: Db, newsrooms: Collection[str]) -> Iterator[bytes]:
    """For psql: gives these newsrooms back the accounts that they have now."""
    for key, name in db.all(Owner, "SELECT account_key, newsroom FROM account_owners"):
        if name in newsrooms:
            yield f"""INSERT INTO account_owners VALUES ({sql.quote(key)}, {sql.quote(name)})
                      ON CONFLICT (account_key) DO UPDATE SET newsroom = excluded.newsroom;\n""".encode()


def take_over(db: Db, account_key: str) -> None:
    db.execute("UPDATE account_owners SET newsroom = %s WHERE account_key = %s", [db.newsroom, account_key])


def unfinished_on(db: Db, names: Collection[str]) -> int:
    """How many posts of these channels are not settled, or wait for a correction or a retraction."""
    query = """SELECT count(*) FROM post_parts WHERE channel = ANY(%s::text[])
               AND (unfinished(state) OR id IN (SELECT post_id FROM post_requests WHERE state = 'waiting'))"""
    return db.one(int, query, [list(names)])


def links_posted_on(db: Db, names: Collection[str]) -> list[str]:
    """Of the stories that these channels posted, or may have."""
    query = """SELECT DISTINCT i.link FROM publish_log p JOIN items i USING (item_hash)
               WHERE channel = ANY(%s::text[]) AND (doubted OR platform_post_id IS NOT NULL) AND i.link ~* '^http'"""
    return db.all(str, query, [list(names)])


def sealed_tokens(db: Db, name: str, destination: str) -> bytes | None:
    query = "SELECT sealed FROM credentials WHERE channel = %s AND concealed(destination) = concealed(%s)"
    return db.first(bytes, query, [name, destination])


def store_tokens(db: Db, name: str, destination: str, sealed: bytes) -> None:
    db.execute(
        """INSERT INTO credentials (channel, destination, sealed) VALUES (%s, %s, %s) ON CONFLICT (channel)
           DO UPDATE SET destination = excluded.destination, sealed = excluded.sealed, stored_at = now()""",
        [name, destination, sealed],
    )
