"""Standing rules of house style, which editors add and every later prompt holds."""

from datetime import datetime
from typing import NamedTuple

from newsposts_dagster.core.database import Db


class HouseRule(NamedTuple):
    id: int
    channel: str | None  # None for every channel
    text: str
    editor: str
    added_at: datetime


_COLUMNS = ", ".join(HouseRule._fields)


def standing_rules(db: Db) -> list[HouseRule]:
    return db.all(HouseRule, f"SELECT {_COLUMNS} FROM house_rules WHERE removed_at IS NULL ORDER BY id")


def store_rule(db: Db, channel: str | None, text: str, editor: str) -> HouseRule:
    query = f"INSERT INTO house_rules (channel, text, editor) VALUES (%s, %s, %s) RETURNING {_COLUMNS}"
    return db.one(HouseRule, query, [channel, text, editor])


def withdraw_rule(db: Db, rule_id: int, editor: str) -> bool:
    """False if there is no such rule, or it was removed already."""
    query = "UPDATE house_rules SET removed_at = now(), who = %s WHERE id = %s AND removed_at IS NULL"
    return bool(db.execute(query, [editor, rule_id]).rowcount)
