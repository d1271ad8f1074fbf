"""What each Idempotency-Key of the HTTP API has made."""

from typing import NamedTuple

from newsposts_dagster.core.database import Db


class Answered(NamedTuple):
    request: bytes
    item_hash: str


def find_answer(db: Db, key: bytes) -> Answered | None:
    return db.first(Answered, "SELECT request, item_hash FROM api_requests WHERE key = %s", [key])


def record_answer(db: Db, key: bytes, answered: Answered) -> None:
    db.execute("INSERT INTO api_requests (key, request, item_hash) VALUES (%s, %s, %s)", [key, *answered])
