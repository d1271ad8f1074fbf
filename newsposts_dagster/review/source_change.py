"""What a story's source has changed since it was drafted, as an editor sees it at any door."""

from collections.abc import Collection
from dataclasses import dataclass

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import shorten
from newsposts_dagster.store.source_versions import mark_printed

LEAD_IN = 40  # characters before the first difference, where a text is too long to show whole


@dataclass(frozen=True)
class SourceChange:
    item_hash: str
    version: int  # a door passes it back, so that an answer covers only the change that was in view
    title: str  # as drafted
    summary: str
    new_title: str
    new_summary: str
    held: list[str]  # channels; none while the draft waits for its decision
    in_doubt: list[str]  # those of them where an earlier send may be live

    def lines(self, longest: int = 2000) -> list[str]:
        parts = (("headline", self.title, self.new_title), ("summary", self.summary, self.new_summary))
        changed = "Since this draft, its source has changed the {} from “{}” to “{}”"
        doubt = "An earlier send to {} may be live. If so, dropping or redrafting deletes it"
        return [
            *(changed.format(name, *_excerpts(old, new, longest)) for name, old, new in parts if old != new),
            *map(doubt.format, self.in_doubt),
        ]


def _excerpts(old: str, new: str, longest: int) -> list[str]:
    from rapidfuzz.distance import Prefix

    start = max(Prefix.similarity(old, new) - min(LEAD_IN, longest // 3), 0)
    whole = max(len(old), len(new)) <= longest or not start
    return [shorten(text if whole else f"…{text[start:]}", longest) for text in (old, new)]


_CHANGES = """
SELECT i.item_hash, latest.version, drafted.title, drafted.summary, latest.title AS new_title,
       latest.summary AS new_summary, coalesce(h.held, '{}') AS held, coalesce(h.in_doubt, '{}') AS in_doubt
FROM items i
JOIN source_versions latest ON (latest.item_hash, latest.version) = (i.item_hash, i.source_version)
CROSS JOIN LATERAL (
    SELECT array_agg(channel ORDER BY channel) AS held, array_agg(channel) FILTER (WHERE doubted) AS in_doubt,
           min(accepted_versions[1]) AS drafted_from
    FROM held_for_source WHERE item_hash = i.item_hash) AS h
LEFT JOIN reviews r ON r.item_hash = i.item_hash AND r.closed_at IS NULL AND r.drafted_from <> latest.version
JOIN source_versions drafted
    ON (drafted.item_hash, drafted.version) = (i.item_hash, coalesce(r.drafted_from, h.drafted_from))
WHERE i.item_hash = ANY(%s::text[]) ORDER BY latest.seen_at, i.item_hash
"""


def load_changes(db: Db, item_hashes: Collection[str]) -> dict[str, SourceChange]:
    """For those of these stories whose open draft, or unsent post, was written from something else."""
    return {change.item_hash: change for change in db.all(SourceChange, _CHANGES, [list(item_hashes)])}


def held_changes(db: Db) -> list[SourceChange]:
    return list(load_changes(db, db.all(str, "SELECT DISTINCT item_hash FROM held_for_source")).values())


def mark_change_printed(db: Db, change: SourceChange | None) -> None:
    if change:
        mark_printed(db, change.item_hash, change.version)


def printed_version(db: Db, item_hash: str) -> int | None:
    """The source version that the command line showed last."""
    return db.first(int, "SELECT version FROM source_versions WHERE item_hash = %s AND printed", [item_hash])
