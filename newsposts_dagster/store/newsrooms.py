"""A newsroom's stored history as a whole: what waits in it, and its move to another name."""

from typing import NamedTuple

from psycopg import sql

from newsposts_dagster.core.database import Db, in_newsroom, lock_transaction, migrate
from newsposts_dagster.core.newsrooms import MAIN, MAIN_SCHEMA, schema_of
from newsposts_dagster.store.channel_history import rewriting
from newsposts_dagster.store.items import UNDRAFTED

_SPARE = "newsposts_renaming"  # a schema that lasts only as long as a rename's transaction


class Waiting(NamedTuple):
    posts: int
    changes: int  # corrections and retractions
    drafts: int
    stories: int


def waiting(db: Db) -> Waiting:
    """Without what would have timed out or gone stale by now."""
    return db.one(
        Waiting,
        f"""SELECT (SELECT count(*) FROM post_parts WHERE unfinished(state)) AS posts,
                   (SELECT count(*) FROM post_requests WHERE state = 'waiting') AS changes,
                   (SELECT count(*) FROM reviews WHERE closed_at IS NULL AND (deadline < now()) IS NOT TRUE) AS drafts,
                   (SELECT count(*) FROM items WHERE in_flight(status) AND {UNDRAFTED}
                                                 AND first_seen_at > now() - interval '1 day') AS stories""",
    )


def holds_work(db: Db) -> bool:
    """Whether it has anything that polling again would not bring back."""
    return db.one(
        bool,
        """SELECT EXISTS (SELECT FROM decisions WHERE editor IS NOT NULL) OR EXISTS (SELECT FROM publish_log)
               OR EXISTS (SELECT FROM revisions WHERE editor IS NOT NULL) OR EXISTS (SELECT FROM draft_requests)
               OR EXISTS (SELECT FROM items WHERE imported_at IS NOT NULL) OR EXISTS (SELECT FROM passes)
               OR EXISTS (SELECT FROM house_rules)""",
    )


def rename(db: Db, old: str, new: str) -> None:
    """In the caller's transaction. Whatever `new` holds is discarded. Main, which must exist, is left empty."""
    lock_transaction(db, "migrate", whole_home=True)
    if new != MAIN:
        _drop(db, new)
    if old == MAIN:
        with in_newsroom(db, new):
            migrate(db)
        _swap_with_main(db, new)
    elif new == MAIN:
        _swap_with_main(db, old)
        _drop(db, old)
    else:
        _rename_schema(db, schema_of(old), schema_of(new))
    with in_newsroom(db, MAIN):
        db.execute("UPDATE account_owners SET newsroom = %s WHERE newsroom = %s", [new, old])
        db.execute("UPDATE api_tokens SET newsroom = %s WHERE newsroom = %s", [new, old])


def move_addresses(db: Db, old_start: str, new_start: str) -> None:
    """For posts whose address is a file in the newsroom's own folder."""
    with rewriting(db):
        query = (
            "UPDATE post_parts SET url = %(new)s || substr(url, length(%(old)s) + 1) WHERE starts_with(url, %(old)s)"
        )
        db.execute(query, {"old": old_start, "new": new_start})


def _drop(db: Db, newsroom: str) -> None:
    db.execute(sql.SQL("DROP SCHEMA IF EXISTS {} CASCADE").format(sql.Identifier(schema_of(newsroom))))


def _rename_schema(db: Db, old: str, new: str) -> None:
    db.execute(sql.SQL("ALTER SCHEMA {} RENAME TO {}").format(sql.Identifier(old), sql.Identifier(new)))


def _swap_with_main(db: Db, newsroom: str) -> None:
    """The whole home's tables stay in main's schema, and their views in the other."""
    other = schema_of(newsroom)
    tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = %s"
    of_the_home = db.all(str, f"{tables} EXCEPT {tables}", [MAIN_SCHEMA, other])
    steps = ((MAIN_SCHEMA, _SPARE), (other, MAIN_SCHEMA), (_SPARE, other))
    for source, target in steps:
        _rename_schema(db, source, target)
    db.execute(f"CREATE SCHEMA {_SPARE}")
    for table in of_the_home:
        for source, target in steps:
            names = sql.Identifier(source, table), sql.Identifier(target)
            db.execute(sql.SQL("ALTER TABLE IF EXISTS {} SET SCHEMA {}").format(*names))
    db.execute(f"DROP SCHEMA {_SPARE}")
    db.execute(sql.SQL("ALTER FUNCTION {}.server_identity() SET search_path = public").format(sql.Identifier(other)))
