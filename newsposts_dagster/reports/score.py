"""A story's score, in its parts."""

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import count


def explain_score(db: Db, item_hash: str) -> str:
    [s] = db.execute(
        "SELECT s.*, r.why FROM scores s LEFT JOIN relevance r USING (item_hash) WHERE item_hash = %s", [item_hash]
    )
    parts = (
        f"weight {s.weight:.3g}",
        f"engagement {s.engagement:.3g}",
        f"coverage {s.coverage:.3g} ({count(s.outlets, 'outlet')})",
        f"relevance {s.relevance:.3g}" + (f" ({s.why})" if s.why else ""),
        f"freshness {s.freshness:.3g}",
    )
    return f"score {s.score:.3g} = {' × '.join(parts)}"
