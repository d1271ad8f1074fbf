"""Stores each source's weight and median engagement, for the `scores` view."""

from collections.abc import Mapping

from newsposts_dagster.core.database import Db

LATEST_ENTRIES = 200


def update_source_weights(db: Db, weights: Mapping[str, float]) -> None:
    db.execute(
        """INSERT INTO source_standing AS old (source, weight, usual_engagement)
           SELECT name, weight, (
               SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY engagement) FROM (
                   SELECT engagement FROM entries WHERE source = name AND engagement IS NOT NULL
                   ORDER BY id DESC LIMIT %s) AS latest)
           FROM unnest(%s::text[], %s::real[]) AS given (name, weight) ORDER BY name
           ON CONFLICT (source) DO UPDATE SET weight = excluded.weight, usual_engagement = excluded.usual_engagement
           WHERE (old.weight, old.usual_engagement) IS DISTINCT FROM (excluded.weight, excluded.usual_engagement)""",
        [LATEST_ENTRIES, list(weights), [float(weight) for weight in weights.values()]],
    )
