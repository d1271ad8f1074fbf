"""Finds stories: any by its link or hash, recent ones by part of a title, and drafted ones by a title's words."""

import re
from contextlib import suppress
from typing import Any

from starlette.responses import Response

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import one_line
from newsposts_dagster.doors.desk.pages import Pages, Visit
from newsposts_dagster.reports.trail import find_item

pages = Pages()

SHOWN = 50
RECENT = 10_000
MOST_RANKED = 2_000  # of the older stories that match

_COLUMNS = "item_hash, title, source, status, reason, first_seen_at, fresh_from"
_NEWEST = "ORDER BY first_seen_at DESC, fresh_from DESC LIMIT %(shown)s"


@pages.get("/stories")
def stories(visit: Visit) -> Response:
    asked, status = one_line(visit.query.get("q", ""))[:2000], visit.query.get("status", "")
    if len(asked) >= 8:  # a shorter word may happen to start a hash
        with suppress(Refused):
            return visit.go(f"/story/{find_item(visit.db, asked).item_hash}")
    statuses = [row[0] for row in visit.db.execute("SELECT unnest(enum_range(NULL::item_status))::text")]
    found = _search(visit.db, asked, status)
    values: dict[str, Any] = {"asked": asked, "chosen": status, "statuses": statuses}
    return visit.render("stories.html", stories=found, shown=SHOWN, recent=RECENT, **values)


def _search(db: Db, asked: str, status: str) -> list[Any]:
    patterns = ["%" + re.sub(r"([\\%_])", r"\\\1", word) + "%" for word in asked.lower().split()[:12]]
    params = {"patterns": patterns, "asked": asked, "status": status, "shown": SHOWN}
    wanted = "%(status)s IN ('', status::text)"
    found = db.execute(
        f"""SELECT * FROM (SELECT {_COLUMNS} FROM items ORDER BY first_seen_at DESC LIMIT {RECENT}) AS recent
            WHERE {wanted} AND lower(title || ' ' || source) LIKE ALL (%(patterns)s::text[]) {_NEWEST}""",
        params,
    ).fetchall()
    if not asked or len(found) == SHOWN:
        return found
    with db.transaction():
        db.execute("SET LOCAL enable_seqscan = off")  # under a LIMIT, the planner bets on a word being common
        older = db.execute(
            f"""SELECT * FROM (
                    SELECT {_COLUMNS} FROM items
                    WHERE to_tsvector('simple', title) @@ plainto_tsquery('simple', %(asked)s)
                      AND revision_id IS NOT NULL LIMIT {MOST_RANKED}) AS drafted
                WHERE {wanted} {_NEWEST}""",
            params,
        ).fetchall()
    return list({row.item_hash: row for row in found + older}.values())[:SHOWN]
