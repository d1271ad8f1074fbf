"""Teaches the ranking from editors' decisions, and stores what it makes of each story in flight."""

from typing import NamedTuple

from psycopg.types.json import Jsonb

from newsposts_dagster.core.database import Db, lock_transaction
from newsposts_dagster.triage.settings import TriageSettings

REMEMBERED_DAYS = 90  # so that a subject which sank, and is no longer shown, gets another chance
LEAST_OF_EACH = 5  # approvals, and rejections
MOST_DECISIONS = 500
MOST_SCORED = 5000  # the newest of the stories in flight

# An editor's last word on each story. Rejecting a repeat says nothing of its subject, and nor does silence.
_DECISIONS = f"""
SELECT d.id FROM decisions d,
LATERAL (SELECT kind, duplicate_of FROM items WHERE item_hash = d.item_hash OFFSET 0) AS i
WHERE d.decided_at > now() - interval '{REMEMBERED_DAYS} days' AND d.editor IS NOT NULL AND i.kind = 'story'
  AND (d.verdict = 'approved' OR i.duplicate_of IS NULL)
  AND NOT EXISTS (SELECT FROM decisions later
                  WHERE later.item_hash = d.item_hash AND later.id > d.id AND later.editor IS NOT NULL OFFSET 0)
ORDER BY d.decided_at DESC, d.id DESC LIMIT {MOST_DECISIONS}"""

_IN_FLIGHT = f"""
SELECT item_hash FROM items WHERE in_flight(status) AND kind = 'story' AND compared_at IS NOT NULL
ORDER BY fresh_from DESC, item_hash LIMIT {MOST_SCORED}"""

_STORIES = """
SELECT item_hash, source, title, left(summary, 2000) AS summary,
       (SELECT vector FROM recent_stories r WHERE r.item_hash = items.item_hash AND model = %s)
FROM items WHERE item_hash = ANY(%s::text[])"""


class _StoryRow(NamedTuple):
    item_hash: str
    source: str
    title: str
    summary: str
    vector: bytes | None


def update_ranking(db: Db, settings: TriageSettings) -> None:
    """With no new decision and no new story, it fits nothing."""
    with db.transaction():
        lock_transaction(db, "ranking")
        decisions = db.all(int, _DECISIONS) if settings.learning.ranking else []
        fitted_to, in_use = db.first(tuple[list[int], bool], "SELECT decisions, in_use FROM ranking") or ([], False)
        if decisions != fitted_to:
            db.execute("DELETE FROM learned_scores")
        elif not in_use:
            return
        unscored = db.all(str, f"({_IN_FLIGHT}) EXCEPT SELECT item_hash FROM learned_scores")
        if unscored or decisions != fitted_to:
            _fit_and_score(db, settings.duplicates.sentence_model, decisions, unscored)


def _fit_and_score(db: Db, model: str, decisions: list[int], unscored: list[str]) -> None:
    query = "SELECT item_hash, verdict = 'approved' FROM decisions WHERE id = ANY(%s::bigint[]) ORDER BY id"
    verdicts = dict(db.all(tuple[str, bool], query, [decisions]))
    approved = sum(verdicts.values())
    db.execute("DELETE FROM ranking")
    store = "INSERT INTO ranking VALUES (true, %s::bigint[], %s, %s, %s, %s, %s)"
    counts = (approved, len(verdicts) - approved)
    if min(counts) < LEAST_OF_EACH:
        db.execute(store, [decisions, *counts, None, False, Jsonb([])])
        return
    from newsposts_dagster.rules.story_words import StoryWords
    from newsposts_dagster.triage.taste import RankedStory, Taste

    def read(hashes: list[str]) -> dict[str, RankedStory]:
        rows = db.all(_StoryRow, _STORIES, [model, hashes])
        return {r.item_hash: RankedStory(r.source, StoryWords.of(r.title, r.summary), r.vector) for r in rows}

    decided = read(list(verdicts))
    taste = Taste([decided[item_hash] for item_hash in verdicts], list(verdicts.values()))
    signals = [signal._asdict() for signal in taste.signals()] if taste.beats_chance else []
    db.execute(store, [decisions, *counts, taste.accuracy, taste.beats_chance, Jsonb(signals)])
    if taste.beats_chance:
        scores = [(item_hash, taste.factor(story), taste.why(story)) for item_hash, story in read(unscored).items()]
        db.cursor().executemany("INSERT INTO learned_scores VALUES (%s, %s, %s)", scores)
