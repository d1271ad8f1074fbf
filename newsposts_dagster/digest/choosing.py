"""Picks a day's top events, and the items from which each is summarised."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import shorten
from newsposts_dagster.digest.content import Input
from newsposts_dagster.digest.settings import DigestSettings

MOST_CANDIDATES = 1000
MOST_COMPARED = 300  # the candidates, when some were never compared: each then costs a run of the sentence model
MOST_INPUTS = 5
LONGEST_INPUT = 2000

# `filtered` also holds repeats that were folded and stories that no channel takes, and both of those are news.
_CANDIDATES = """
SELECT i.item_hash, i.event, i.fresh_from, s.merit,
       coalesce(i.source_update ->> 'title', i.title) AS title,
       coalesce(i.source_update ->> 'summary', i.summary) AS summary,
       coalesce(i.source_update ->> 'link', i.link) AS link,
       CASE WHEN i.source_update ->> 'title' IS NULL THEN i.revision_id END AS revision_id,  -- else its text is old
       CASE WHEN i.status = 'baseline' THEN (
           SELECT json_agg(ARRAY[e.source, e.title, e.summary, coalesce(e.author, '')] || e.categories)
           FROM entries e WHERE e.item_hash = i.item_hash)
       END AS unfiltered
FROM items i JOIN scores s USING (item_hash)
WHERE i.first_seen_at >= %(start)s AND i.first_seen_at < %(end)s
  AND coalesce(i.published_at, i.first_seen_at) >= i.first_seen_at - %(max_age)s
  AND (i.status <> 'filtered' OR i.reason_code IN ('folded', 'no_channel'))
  AND i.kind = 'story' AND NOT i.unresolved AND i.imported_at IS NULL AND i.link ~* '^https?://'
ORDER BY s.merit DESC, i.fresh_from DESC, i.item_hash
"""


class DigestCandidate(NamedTuple):
    item_hash: str
    event: str | None
    fresh_from: datetime
    merit: float
    title: str
    summary: str
    link: str
    revision_id: int | None
    unfiltered: list[list[str]] | None  # for a baseline story: the arguments of `Sorter.passes` for each entry


class Sorter(Protocol):
    """The word filters and event matching of other stages, which a baseline story has not been through."""

    def passes(self, source: str, title: str, summary: str, author: str, *categories: str) -> bool:
        """Whether the source's `include` and `exclude` words let this through."""

    def events(self, items: Sequence[DigestCandidate]) -> dict[str, str]:
        """Each item's event. The items are given oldest first."""


@dataclass(frozen=True)
class Event:
    inputs: list[Input]  # the best first
    lead: str  # the best item's own summary
    outlets: int


def top_events(
    db: Db, settings: DigestSettings, start: datetime, end: datetime, sorter: Sorter
) -> tuple[list[Event], int]:
    """The best events among the stories first seen in this period, and how many stories there were."""
    params = {"start": start, "end": end, "max_age": settings.max_age}
    found = db.all(DigestCandidate, _CANDIDATES, params)
    stories = [row for row in found if not row.unfiltered or any(sorter.passes(*seen) for seen in row.unfiltered)]
    rows = stories[:MOST_CANDIDATES]
    if not all(row.event for row in rows):
        rows = rows[:MOST_COMPARED]
    events = _events(rows, sorter)
    members = defaultdict(list)
    for row in rows:
        members[events[row.item_hash]].append(row)
    # The sort is stable, so among equals the event with more reports leads, and then the newer one.
    ranked = sorted(members.values(), key=lambda items: (-items[0].merit, -len(items)))
    return [_event(db, items) for items in ranked[: settings.digest_rules.stories]], len(stories)


def _events(rows: Sequence[DigestCandidate], sorter: Sorter) -> dict[str, str]:
    """Baseline stories were never compared, so they are compared here, and join the event of one that was."""
    known = {row.item_hash: row.event for row in rows if row.event}
    if len(known) == len(rows):
        return known
    found = sorter.events(sorted(rows, key=lambda row: (row.fresh_from, row.item_hash)))
    joins = {found[item_hash]: event for item_hash, event in reversed(known.items())}
    return {item_hash: joins.get(event, event) for item_hash, event in found.items()} | known


def _event(db: Db, items: Sequence[DigestCandidate]) -> Event:
    shown = sorted(items, key=lambda item: (-item.merit, item.fresh_from, item.item_hash))[:MOST_INPUTS]
    ids = [item.revision_id for item in shown]
    query = "SELECT id, source_text FROM revisions WHERE id = ANY(%s::bigint[])"
    read = dict(db.all(tuple[int | None, str], query, [ids]))
    outlets = db.one(
        int,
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
