"""Picks a day's top events, and the items that speak for each."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import shorten
from newsposts_dagster.reports.digest.content import Input
from newsposts_dagster.reports.digest.settings import DigestSettings

MOST_CANDIDATES = 1000
MOST_INPUTS = 5
LONGEST_INPUT = 2000

# Given rows of item_hash, fresh_from, title and summary, oldest first: each item's event.
Grouper = Callable[[Sequence[Any]], dict[str, str]]

# `filtered` also holds repeats that were folded and stories that no channel takes, and both of those are news.
_CANDIDATES = """
SELECT i.item_hash, i.event, i.title, i.summary, i.link, i.fresh_from, i.revision_id, s.merit, count(*) OVER () AS total
FROM items i JOIN scores s USING (item_hash)
WHERE i.first_seen_at >= %(start)s AND i.first_seen_at < %(end)s
  AND coalesce(i.published_at, i.first_seen_at) >= i.first_seen_at - %(max_age)s
  AND (i.status <> 'filtered' OR i.folded_into IS NOT NULL OR starts_with(i.reason, 'no channel takes'))
  AND i.link ~* '^https?://'
  AND EXISTS (SELECT FROM entries e WHERE e.item_hash = i.item_hash AND NOT e.unresolved)
ORDER BY s.merit DESC, i.fresh_from DESC, i.item_hash LIMIT %(most)s
"""


@dataclass(frozen=True)
class Event:
    inputs: list[Input]  # the best first
    lead: str  # the best item's own summary
    outlets: int


def top_events(
    db: Db, settings: DigestSettings, start: datetime, end: datetime, group: Grouper
) -> tuple[list[Event], int]:
    """The best events among the stories first seen in this period, and how many stories there were."""
    params = {"start": start, "end": end, "max_age": settings.max_age, "most": MOST_CANDIDATES}
    rows = db.execute(_CANDIDATES, params).fetchall()
    events = _events(rows, group)
    members = defaultdict(list)
    for row in rows:
        members[events[row.item_hash]].append(row)
    # The sort is stable, so among equals the event with more reports leads, and then the newer one.
    ranked = sorted(members.values(), key=lambda items: (-items[0].merit, -len(items)))
    return [_event(db, items) for items in ranked[: settings.digest_rules.stories]], rows[0].total if rows else 0


def _events(rows: Sequence[Any], group: Grouper) -> dict[str, str]:
    """Baseline stories were never compared, so they are compared here, and join the event of one that was."""
    known = {row.item_hash: row.event for row in rows if row.event}
    if len(known) == len(rows):
        return known
    found = group(sorted(rows, key=lambda row: (row.fresh_from, row.item_hash)))
    joins = {found[item_hash]: event for item_hash, event in reversed(known.items())}
    return {item_hash: joins.get(event, event) for item_hash, event in found.items()} | known


def _event(db: Db, items: Sequence[Any]) -> Event:
    shown = sorted(items, key=lambda item: (-item.merit, item.fresh_from, item.item_hash))[:MOST_INPUTS]
    revisions = [item.revision_id for item in shown]
    read = dict(db.execute("SELECT id, source_text FROM revisions WHERE id = ANY(%s::bigint[])", [revisions]))
    [(outlets,)] = db.execute(
        "SELECT count(DISTINCT source) FROM entries WHERE item_hash = ANY(%s::text[])",
        [[item.item_hash for item in items]],
    )
    inputs = []
    for item in shown:  # the article, if drafting has read it
        text = read.get(item.revision_id, "").removeprefix(item.title).strip() or item.summary
        inputs.append(
            Input(item_hash=item.item_hash, title=item.title, link=item.link, text=shorten(text, LONGEST_INPUT))
        )
    return Event(inputs, shown[0].summary, outlets)
