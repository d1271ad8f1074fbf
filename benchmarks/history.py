"""Builds a home with a year of history: python -m benchmarks.history FOLDER [--items 1000000]

One item in ten was drafted for two channels, and half of those were approved, so there is a post for every ten items.
"""

import argparse
from pathlib import Path

from psycopg import ClientCursor
from psycopg.types.json import Jsonb

from newsposts_dagster.channels.drafts import make_draft
from newsposts_dagster.config import CONFIG_FILE
from newsposts_dagster.runtime.home import Home, open_home

CONFIG = """\
editors: [{name: desk, slack: U0EDITOR}]
channels:
  toots: {kind: outbox, like: mastodon}
  briefs: {kind: outbox, like: x}
"""
WAITING = 20  # the newest drafts are left for review

_STEPS = (
    """CREATE TEMP TABLE made AS
       SELECT n, hash, url, at, to_char(at, 'YYYY-MM-DD-HH24:00') AS hour, 'source-' || n %% 200 AS source,
              'Story ' || n || ' ' || substr(hash, 1, 6) || ' ' || substr(hash, 7, 9) AS title,
              repeat('Words about ' || substr(hash, 1, 20) || '. ', 6) AS summary,
              CASE WHEN n %% 10 <> 0 THEN (ARRAY['stale', 'baseline', 'filtered'])[1 + n %% 3]
                   WHEN n > %(items)s - 10 * %(waiting)s THEN 'pending_approval'
                   WHEN n %% 20 = 0 THEN 'published'
                   WHEN n %% 40 = 10 THEN 'rejected' ELSE 'timed_out' END AS status
       FROM generate_series(1, %(items)s) n,
       LATERAL (SELECT 'https://127.0.0.1:9/news/' || n AS url,
                       now() - interval '365 days' * (1 - n::float8 / %(items)s) AS at) AS story,
       LATERAL (SELECT encode(sha256(url::bytea), 'hex') AS hash) AS identity""",
    """INSERT INTO items (item_hash, canonical_url, link, title, summary, source, published_at, first_seen_at,
                          fresh_from, partition_key, run_id, status, compared_at, event, revision_id)
       SELECT hash, url, url, title, summary, source, at, at, at, hour, hour, status::item_status, at, hash,
              CASE WHEN n %% 10 = 0 THEN n / 10 END FROM made""",
    """INSERT INTO entries (fingerprint, source, guid, link, canonical_url, title, summary, published_at, baseline,
                            seen_at, partition_key, item_hash)
       SELECT md5(hash)::uuid, source, url, url, url, title, summary, at, false, at, hour, hash FROM made""",
    "INSERT INTO item_keys SELECT left(hash, 32)::uuid, hash FROM made",
    "DELETE FROM made WHERE n %% 10 <> 0",
    """INSERT INTO revisions (item_hash, content, digest, origin, source_text, prompt_version, run_id, created_at)
       SELECT hash, replace(replace(%(content)s::jsonb::text, 'Title', title), 'https://127.0.0.1:9/news', url)::jsonb,
              hash, 'draft', title || ' ' || summary, 'v' || n * 4 / %(items)s, hour, at FROM made ORDER BY n""",
    """INSERT INTO model_calls (item_hash, revision_id, purpose, model, prompt_tokens, completion_tokens, cost_usd,
                                called_at)
       SELECT hash, n / 10, 'draft', 'some/model', 900, 120, 0.004, at FROM made""",
    """INSERT INTO reviews (revision_id, item_hash, asked_at, deadline, closed_at, closed_as)
       SELECT n / 10, hash, at, CASE status WHEN 'pending_approval' THEN now() + interval '30 days' ELSE at END,
              CASE WHEN status <> 'pending_approval' THEN at END,
              CASE status WHEN 'pending_approval' THEN NULL WHEN 'timed_out' THEN status ELSE 'decided' END
       FROM made""",
    """INSERT INTO decisions (revision_id, item_hash, digest, verdict, editor, door, channels, decided_at)
       SELECT n / 10, hash, hash, replace(status, 'published', 'approved')::verdict,
              CASE WHEN status <> 'timed_out' THEN 'desk' END, 'desk',
              CASE status WHEN 'published' THEN '{toots,briefs}' ELSE '{}' END::text[],
              at + n %% 7 * interval '1 minute'
       FROM made WHERE status <> 'pending_approval' ORDER BY n""",
    """INSERT INTO publish_log (item_hash, channel, decision_id, revision_id, digest, final_text, state, fresh_from,
                                wanted_at, due_at, attempt, sent_at, platform_post_id, published_at, changed_at)
       SELECT d.item_hash, channel, d.id, d.revision_id, d.digest, r.content -> channel ->> 'text', 'published',
              at, at, at, 1, at, d.id::text, at, at
       FROM decisions d JOIN revisions r ON r.id = d.revision_id, unnest(d.channels) AS channel,
            LATERAL (SELECT d.decided_at AS at) AS moment ORDER BY d.id""",
    """INSERT INTO publish_attempts (post_id, attempt, event, at)
       SELECT id, 1, event, sent_at FROM publish_log, unnest('{sending,posted}'::text[]) AS event ORDER BY id""",
    """INSERT INTO post_metrics (post_id, collected_at, likes, reposts, replies)
       SELECT id, published_at + interval '1 hour', id %% 31, id %% 7, id %% 3 FROM publish_log""",
    """INSERT INTO run_logs (run_id, partition_key, live, started_at, finished_at)
       SELECT at::text, to_char(at, 'YYYY-MM-DD-HH24:00'), true, at, at
       FROM generate_series(now() - interval '365 days', now(), '10 minutes') AS at""",
    "UPDATE install SET since = (now() - interval '365 days')::date",
)


def fill(home: Home, items: int) -> None:
    link = "https://127.0.0.1:9/news"
    content = {
        name: make_draft(channel, f"Title {link}", link=link, source_text="Title", drafter="some/model")
        for name, channel in home.config.channels.items()
    }
    params = {
        "items": items,
        "waiting": WAITING,
        "content": Jsonb({n: d.model_dump(mode="json") for n, d in content.items()}),
    }
    with home.store.connect() as db:
        db.execute("SET session_replication_role = replica; SET synchronous_commit = off")
        for step in _STEPS:
            with ClientCursor(db) as cursor:
                cursor.execute(step, params)
        db.execute("VACUUM ANALYZE")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--items", type=int, default=1_000_000)
    given = parser.parse_args()
    given.folder.mkdir(parents=True)
    (given.folder / CONFIG_FILE).write_text(CONFIG)
    with open_home(given.folder.resolve()) as home:
        fill(home, given.items)


if __name__ == "__main__":
    main()
