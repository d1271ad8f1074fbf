"""A story's score, in its parts."""

from typing import NamedTuple

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import count


class ScoreParts(NamedTuple):
    score: float
    weight: float
    engagement: float
    coverage: float
    outlets: int
    relevance: float
    why: str | None  # the model's reason for the relevance
    freshness: float


def explain_score(db: Db, item_hash: str) -> str:
    query = """SELECT score, weight, engagement, coverage, outlets, s.relevance, why, freshness
               FROM scores s LEFT JOIN relevance r USING (item_hash) WHERE item_hash = %s"""
    s = db.one(ScoreParts, query, [item_hash])
    parts = (
        f"weight {s.weight:.3g}",
        f"engagement {s.engagement:.3g}",
        f"coverage {s.coverage:.3g} ({count(s.outlets, 'outlet')})",
        f"relevance {s.relevance:.3g}" + (f" ({s.why})" if s.why else ""),
        f"freshness {s.freshness:.3g}",
    )
    return f"score {s.score:.3g} = {' × '.join(parts)}"
