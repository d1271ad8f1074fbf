"""One story, from its source to each live post."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from starlette.responses import Response

from newsposts_dagster.actions.revise import reopen_once
from newsposts_dagster.content.clip import load_clip
from newsposts_dagster.content.media import is_stored
from newsposts_dagster.content.provenance import provenance_by_channel
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import shorten
from newsposts_dagster.doors.desk.highlights import Piece, changes
from newsposts_dagster.doors.desk.open_reviews import open_sheet
from newsposts_dagster.doors.desk.pages import Pages, Visit
from newsposts_dagster.doors.desk.posts import load_posts
from newsposts_dagster.reports.trail import find_item, trail
from newsposts_dagster.review.source_change import load_changes
from newsposts_dagster.review.view import load_reviews
from newsposts_dagster.store.revisions import taken_channels
from newsposts_dagster.store.routing import channels_of

pages = Pages()


@dataclass(frozen=True)
class Change:
    row: Any  # who made it, when, and on which channel
    pieces: list[Piece]


@pages.get("/story/{item}")
def story(visit: Visit, item: str) -> Response:
    return show_story(visit, item)


def show_story(
    visit: Visit, given: str, error: str | None = None, unsaved: Mapping[str, str] | None = None
) -> Response:
    """`unsaved` holds the fields of a refused form."""
    db, item = visit.db, find_item(visit.db, given)
    current = load_reviews(db, [item.revision_id]) if item.status == "pending_approval" else []
    labelled = [name for name, channel in visit.config.channels.items() if channel.shows_label]
    clip = load_clip(db, item.item_hash)
    return visit.render(
        "story.html",
        409 if error else 200,
        item=item,
        clip=clip,
        source_change=load_changes(db, [item.item_hash]).get(item.item_hash),
        pruned=clip and not is_stored(db, clip.media.digest),
        sheet=open_sheet(visit, item.item_hash),
        posts=load_posts(visit, "item_hash = %(item)s ORDER BY channel", {"item": item.item_hash}),
        unposted=channels_of(db, visit.config, item.item_hash).keys() - taken_channels(db, item.item_hash),
        lapsing=next((r.standing(visit.config) for r in current if r.lapse(visit.config)), None),
        provenance=provenance_by_channel(db, item.item_hash, labelled),
        changes=_changes(db, item.item_hash),
        trail=trail(db, item.item_hash),
        runs=_runs(db, item),
        error=error,
        unsaved=unsaved or {},
    )


def _changes(db: Db, item_hash: str) -> list[Change]:
    rows = db.execute(
        """SELECT * FROM (
               SELECT r.id, r.origin, r.editor, r.created_at, d.key AS channel, d.value ->> 'text' AS text,
                      lag(d.value ->> 'text') OVER (PARTITION BY d.key ORDER BY r.id) AS before
               FROM revisions r, jsonb_each(r.content) d WHERE r.item_hash = %s) AS texts
           WHERE origin IN ('edit', 'correction') AND text <> before ORDER BY id, channel""",
        [item_hash],
    )
    return [Change(row, changes(row.before, row.text)) for row in rows]


def _runs(db: Db, item: Any) -> dict[str, list[str]]:
    """Each Dagster run's id, and what it did for this story."""
    runs = {item.run_id: ["claimed"]}
    query = "SELECT DISTINCT run_id FROM revisions WHERE item_hash = %s AND run_id IS NOT NULL"
    for row in db.execute(query, [item.item_hash]):
        runs.setdefault(row.run_id, []).append("drafted")
    return runs


@pages.post("/story/{item}/reopen")
def reopen_story(visit: Visit, item: str) -> Response:
    found = find_item(visit.db, item)
    try:
        drafted = reopen_once(visit.db, visit.config, visit.actor, found.item_hash)
    except Refused as refusal:
        return show_story(visit, found.item_hash, str(refusal))
    title, back = f"“{shorten(found.title, 70)}”", visit.form.get("next", "")
    if drafted:
        return visit.go(f"/queue/{found.item_hash}", f"Reopened {title}.")
    path = f"/queue/{back}" if back.isalnum() else f"/story/{found.item_hash}"
    return visit.go(path, f"{title} will be drafted, and then join the queue.")
