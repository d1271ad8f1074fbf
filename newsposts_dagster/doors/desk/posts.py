"""Posts as the schedule and a story's page show them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from newsposts_dagster.actions.correct import LatestText, latest_texts
from newsposts_dagster.doors.desk.pages import Visit, root_of
from newsposts_dagster.doors.desk.templating import web_link

TIME = "post_time(state = 'scheduled', due_at, published_at, changed_at)"  # as the indexes spell it
NEEDS_PERSON = "state IN ('needs_person', 'failed')"
LAST_ACTION = "(SELECT coalesce(max(id), 0) FROM post_actions WHERE post_id = publish_log.id)"
EVIDENCE_SHOWN = 8


@dataclass(frozen=True)
class Post:
    row: Any  # of the `posts` view, with `time`, `title`, `doubted`, `last_action` and a clip's `file_name`
    link: str | None
    evidence: list[Any]
    latest: LatestText


def load_posts(visit: Visit, selection: str, params: Mapping[str, Any]) -> list[Post]:
    """`selection` is the end of a query on `publish_log`, from its condition on. Its order is kept."""
    ids = [row.id for row in visit.db.execute(f"SELECT id FROM publish_log WHERE {selection}", params, prepare=False)]
    rows = visit.db.execute(
        f"""SELECT v.*, p.time, p.doubted, p.last_action, i.title, c.file_name
            FROM (SELECT id, {TIME} AS time, doubted, {LAST_ACTION} AS last_action
                  FROM publish_log WHERE id = ANY(%(ids)s::bigint[])) AS p
            JOIN posts v USING (id) JOIN items i USING (item_hash) LEFT JOIN clips c USING (item_hash)
            ORDER BY array_position(%(ids)s::bigint[], id)""",
        {"ids": ids},
    ).fetchall()
    latest = latest_texts(visit.db, ids)
    return [Post(row, _link(visit, row), _evidence(visit, row), latest[row.id]) for row in rows]


def _link(visit: Visit, row: Any) -> str | None:
    if row.state == "retracted":
        return None
    if (row.url or "").startswith("file:"):
        return f"{root_of(visit.config)}/outbox/{quote(row.channel)}/#{quote(row.platform_post_id or '')}"
    return web_link(row.url)


def _evidence(visit: Visit, row: Any) -> list[Any]:
    if row.state not in ("needs_person", "failed", "uncertain"):
        return []
    query = "SELECT * FROM publish_attempts WHERE post_id = %s ORDER BY id DESC LIMIT %s"
    return visit.db.execute(query, [row.id, EVIDENCE_SHOWN]).fetchall()[::-1]
