"""CPU time to claim new entries, Postgres included: python -m benchmarks.claiming [--stored 1000000]"""

import argparse
import tempfile
import time
from pathlib import Path

import psutil

from newsposts_dagster.core.database import Db, Run, Store, migrate
from newsposts_dagster.ingest.claim import claim_entries
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.runtime.postgres import embedded_postgres

FEEDS, EACH = 1000, 20

_HISTORY = """
WITH made AS (SELECT n, encode(sha256(n::text::bytea), 'hex') AS hash FROM generate_series(1, %s) AS n),
items AS (
    INSERT INTO items (item_hash, canonical_url, link, title, summary, source, first_seen_at, fresh_from,
                       partition_key, run_id, status)
    SELECT hash, n, n, n, '', 'old', now(), now(), 'old', 'old', 'stale' FROM made),
entries AS (
    INSERT INTO entries (fingerprint, source, link, canonical_url, title, summary, baseline, partition_key, item_hash)
    SELECT left(hash, 32)::uuid, 'old', n, n, n, '', false, 'old', hash FROM made)
INSERT INTO item_keys SELECT key::uuid, hash FROM made, LATERAL (VALUES (left(hash, 32)), (right(hash, 32))) k (key)
"""

_ENTRIES = """
INSERT INTO entries (fingerprint, source, guid, link, canonical_url, title, summary, published_at, baseline,
                     partition_key)
SELECT gen_random_uuid(), 'feed ' || feed, id, page || '/?utm_source=rss&utm_medium=feed&id=' || n || '#top',
       page || '?id=' || n, 'Council report on the energy market and its budget ' || id, repeat(md5(id) || ' ', 24),
       now(), false, 'now'
FROM generate_series(1, %s) AS feed, generate_series(1, %s) AS n, concat_ws('-', %s::int, feed, n) AS id,
     concat('https://news', feed, '.example.com/2026/', id, '-council-energy-market-budget-report') AS page
ORDER BY feed, n
"""


def measure(db: Db, settings: IngestSettings, turn: int) -> str:
    db.execute(_ENTRIES, [FEEDS, EACH, turn])
    backend = psutil.Process(db.info.backend_pid)
    wall, python, postgres = time.perf_counter(), time.process_time(), sum(backend.cpu_times()[:2])
    claimed = claim_entries(db, settings, Run("benchmark", "now")).total()
    python, postgres = time.process_time() - python, sum(backend.cpu_times()[:2]) - postgres
    return (
        f"{claimed:,} items: {python + postgres:.2f} CPU s (Python {python:.2f}, Postgres {postgres:.2f}), "
        f"{time.perf_counter() - wall:.2f} s wall"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stored", type=int, default=0, help="items already in the database")
    stored = parser.parse_args().stored
    sources = [{"name": f"feed {n}", "url": f"https://news{n}.example.com/feed"} for n in range(1, FEEDS + 1)]
    settings = IngestSettings.model_validate({"sources": sources})
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded_postgres(Path(folder)) as url,
        Store(url, Path(folder)).connect() as db,
    ):
        migrate(db)
        if stored:
            db.execute(_HISTORY, [stored])
            db.execute("VACUUM ANALYZE")
        for turn in range(3):
            print(measure(db, settings, turn))


if __name__ == "__main__":
    main()
