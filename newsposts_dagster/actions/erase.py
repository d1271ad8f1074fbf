"""Takes a former editor's personal details out of the record, which still shows that one person did those things."""

import re
from collections.abc import Sequence

from psycopg import sql

from newsposts_dagster.content.provenance import ERASED
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.settings import General

# Found by name, so that a new table cannot be forgotten.
_COLUMNS = """
    SELECT table_name, column_name, column_name IN ('editor', 'who', 'member', 'recipient', 'paused_by') AS is_person
    FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
    WHERE table_schema = current_schema AND table_type = 'BASE TABLE' AND data_type = 'text'
      AND column_name IN ('editor', 'who', 'member', 'recipient', 'paused_by',
                          'reason', 'error', 'message', 'cause', 'note')
    ORDER BY 1, 2"""


def _mentions(name: str, addresses: Sequence[str]) -> str:
    """A name may be an ordinary word, so it counts only where newsposts' own sentences put one."""
    name = re.escape(name)
    in_sentences = [
        rf"(?<=\mby |\mreached |\mreaching |^review email \d+ ){name}(?!\w)",
        rf'(?<=^"){name}(?=")',
        f"^{name}(?= asked)",
    ]
    return "|".join([*in_sentences, *(rf"(?<![\w.]){re.escape(address)}(?!\w)" for address in addresses)])


def erase_editor(db: Db, settings: General, name: str, addresses: Sequence[str]) -> tuple[str, int]:
    """`addresses` are their Slack id and email. Returns what they are now called, and how many values changed."""
    details = [name, *addresses]
    for editor in settings.editors:
        if {editor.name, editor.slack, editor.email} & set(details):
            raise Refused(f'"{editor.name}" is still an editor; remove them from newsposts.yaml first')
    with db.transaction():
        alias = f"{ERASED} {scalar(db, 'UPDATE install SET erased = erased + 1 RETURNING erased')}"
        params, changed = {"details": details, "mentions": _mentions(name, addresses), "alias": alias}, 0
        db.execute("DELETE FROM slack_reactions WHERE member = ANY(%(details)s)", params)
        for table, column, is_person in db.execute(_COLUMNS).fetchall():
            names = {"table": sql.Identifier(table), "column": sql.Identifier(column)}
            update = (
                "UPDATE {table} SET {column} = %(alias)s WHERE {column} = ANY(%(details)s)"
                if is_person
                else "UPDATE {table} SET {column} = regexp_replace({column}, %(mentions)s, %(alias)s, 'g') "
                "WHERE {column} ~ %(mentions)s"
            )
            # The triggers that keep the record permanent are off for this transaction alone.
            db.execute(sql.SQL("ALTER TABLE {table} DISABLE TRIGGER USER").format(**names))
            changed += db.execute(sql.SQL(update).format(**names), params).rowcount
            db.execute(sql.SQL("ALTER TABLE {table} ENABLE TRIGGER USER").format(**names))
        if not changed:
            raise Refused(f'nothing in the record names "{name}"; nothing was changed')
    return alias, changed
