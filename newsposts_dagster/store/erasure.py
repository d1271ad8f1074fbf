"""Takes a former editor's personal details out of the record, which still shows that one person did those things."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from psycopg import sql

from newsposts_dagster.content.provenance import ERASED
from newsposts_dagster.core.database import Db, in_every_newsroom

# Found by name, so that a new table cannot be forgotten.
_COLUMNS = """
    SELECT table_name::text, column_name::text,
           column_name IN ('editor', 'who', 'member', 'recipient', 'paused_by') AS is_person
    FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
    WHERE table_schema = current_schema AND table_type = 'BASE TABLE' AND data_type = 'text'
      AND column_name IN ('editor', 'who', 'member', 'recipient', 'paused_by',
                          'reason', 'error', 'message', 'note')
    ORDER BY 1, 2"""


def _mentions(name: str, addresses: Sequence[str]) -> str:
    """A name may be an ordinary word, so it counts only where newsposts' own sentences put one."""
    name = re.escape(name)
    in_sentences = [
        rf"(?<=\mby |\mreached |\mreaching ){name}(?!\w)",
        rf'(?<=^"){name}(?=")',
        f"^{name}(?= asked| has put)",
    ]
    return "|".join([*in_sentences, *(rf"(?<![\w.]){re.escape(address)}(?!\w)" for address in addresses)])


class Erased(NamedTuple):
    alias: str  # what the record now calls them
    places: int


def erase_person(db: Db, name: str, addresses: Sequence[str]) -> Erased:
    """In every newsroom. The caller has a transaction open: the record's guarding triggers are off for it alone."""
    number = max(in_every_newsroom(db, lambda db: db.one(int, "SELECT erased FROM install FOR UPDATE"))) + 1
    in_every_newsroom(db, lambda db: db.execute("UPDATE install SET erased = %s", [number]))
    alias = f"{ERASED} {number}"
    db.execute("DELETE FROM api_tokens WHERE editor = %s", [name])
    return Erased(alias, sum(in_every_newsroom(db, lambda db: _replace(db, name, addresses, alias))))


def _replace(db: Db, name: str, addresses: Sequence[str], alias: str) -> int:
    places = 0
    params = {"details": [name, *addresses], "mentions": _mentions(name, addresses), "alias": alias}
    db.execute("DELETE FROM slack_reactions WHERE member = ANY(%(details)s)", params)
    for table, column, is_person in db.all(tuple[str, str, bool], _COLUMNS):
        names = {"table": sql.Identifier(table), "column": sql.Identifier(column)}
        update = (
            "UPDATE ONLY {table} SET {column} = %(alias)s WHERE {column} = ANY(%(details)s)"
            if is_person
            else "UPDATE ONLY {table} SET {column} = regexp_replace({column}, %(mentions)s, %(alias)s, 'g') "
            "WHERE {column} ~ %(mentions)s"
        )
        db.execute(sql.SQL("ALTER TABLE {table} DISABLE TRIGGER USER").format(**names))
        places += db.execute(sql.SQL(update).format(**names), params).rowcount
        db.execute(sql.SQL("ALTER TABLE {table} ENABLE TRIGGER USER").format(**names))
    return places
