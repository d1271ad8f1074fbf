"""Gives stored entries the publisher's link in place of a wrapper, as far as the poll's time allows."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, Run
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.sightings import fingerprint
from newsposts_dagster.ingest.wrappers import Throttled, resolve
from newsposts_dagster.rules.links import canonical_url, hash_of

LEAST_TIME = 3.0  # seconds, when the sources have used up the poll's time
MOST_PER_POLL = 1000
MOST_HOSTS = 20
AT_ONCE = 4  # per host
KEEP = timedelta(days=30)


@dataclass
class _Answers:
    """By the wrapper's hash."""

    targets: dict[str, str]
    tried: set[str] = field(default_factory=set)
    throttled: dict[str, datetime | None] = field(default_factory=dict)


def _key(entry: Any) -> str:
    return hash_of(entry.canonical_url.partition("?")[0] if "/articles/" in entry.link else entry.canonical_url)


def resolve_entries(db: Db, settings: IngestSettings, run: Run, spent: float) -> None:
    """`spent` is how many seconds the poll has taken so far."""
    from newsposts_dagster.core.fetch import TIMEOUT

    db.execute(_GIVE_UP, [settings.max_age])
    names = list(settings.named_sources)
    if not (waiting := db.execute(_WAITING, [names, settings.max_age, MOST_PER_POLL]).fetchall()):
        return
    keys = [_key(entry) for entry in waiting]
    cached = db.execute("SELECT wrapper_hash, target FROM wrappers WHERE wrapper_hash = ANY(%s)", [keys])
    answers = _Answers(dict(cached.fetchall()))
    held = {urlsplit(e.link).netloc for e in waiting if e.retry_after and e.retry_after > now()}
    by_host = defaultdict[str, dict[str, Any]](dict)
    for key, entry in zip(keys, waiting, strict=True):
        if key not in answers.targets and (host := urlsplit(entry.link).netloc) not in held:
            by_host[host].setdefault(key, entry)
    asyncio.run(_ask(settings, list(by_host.values())[:MOST_HOSTS], answers, max(TIMEOUT - spent, LEAST_TIME)))
    with db.transaction():
        for key, entry in zip(keys, waiting, strict=True):
            if target := answers.targets.get(key):
                _relink(db, run, entry, key, target)
            elif key in answers.tried:
                db.execute(_NOTE_TRY, [answers.throttled.get(key), entry.id])
        db.execute("DELETE FROM wrappers WHERE resolved_at < now() - %s", [KEEP])


async def _ask(settings: IngestSettings, hosts: list[dict[str, Any]], answers: _Answers, seconds: float) -> None:
    from newsposts_dagster.core.fetch import Fetcher, FetchError

    sources = settings.named_sources

    async def work(fetcher: Fetcher, queue: dict[str, Any]) -> None:
        while queue:
            entry = queue.pop(key := next(iter(queue)))
            answers.tried.add(key)
            source = sources[entry.source]
            try:
                if target := await resolve(
                    fetcher, entry.link, urlsplit(source.address).hostname, source.google_news_url
                ):
                    answers.targets[key] = target
            except Throttled as throttled:
                answers.throttled[key] = throttled.until
                queue.clear()
            except FetchError:
                continue

    async with Fetcher(settings.trusted_hosts) as fetcher:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.gather(*(work(fetcher, queue) for queue in hosts for _ in range(AT_ONCE)))


def _relink(db: Db, run: Run, entry: Any, key: str, target: str) -> None:
    """An entry that has been claimed as a wrapper stays on record, and is seen anew under the publisher's link."""
    canonical = canonical_url(target)
    params = {
        **run.params,
        "id": entry.id,
        "key": key,
        "link": target,
        "canonical": canonical,
        "fingerprint": UUID(bytes=fingerprint(entry.source, entry.guid, canonical, entry.title)),
    }
    db.execute("INSERT INTO wrappers VALUES (%(key)s, %(link)s) ON CONFLICT DO NOTHING", params)
    db.execute("DELETE FROM unresolved_entries WHERE entry_id = %(id)s", params)
    if not db.execute(_RELINK_UNCLAIMED, params).rowcount:
        db.execute(_ADD_RELINKED, params)


_GIVE_UP = """
DELETE FROM unresolved_entries u WHERE (SELECT seen_at FROM entries WHERE id = u.entry_id) < now() - %s
"""

# Those that could be posted go first. A row with a `retry_after` is always included, since it holds back its host.
_WAITING = """
SELECT e.id, e.source, e.guid, e.link, e.canonical_url, e.title, u.retry_after
FROM unresolved_entries u, LATERAL (SELECT * FROM entries WHERE id = u.entry_id LIMIT 1) AS e
WHERE e.source = ANY(%s)
ORDER BY (u.retry_after > now()) IS NOT TRUE, e.baseline OR (e.published_at < now() - %s) IS TRUE, u.tries,
         e.published_at DESC NULLS LAST, e.id
LIMIT %s
"""

_NOTE_TRY = "UPDATE unresolved_entries SET tries = tries + 1, retry_after = %s WHERE entry_id = %s"

# The fingerprint stays the wrapper's, which is what the source will show again.
_RELINK_UNCLAIMED = """
UPDATE entries SET link = %(link)s, canonical_url = %(canonical)s, unresolved = false
WHERE id = %(id)s AND item_hash IS NULL
"""

_ADD_RELINKED = """
INSERT INTO entries (fingerprint, link, canonical_url, partition_key,
                     source, keyed_as, guid, title, summary, published_at, author, engagement, baseline, seen_at)
SELECT %(fingerprint)s, %(link)s, %(canonical)s, %(partition)s,
       source, keyed_as, guid, title, summary, published_at, author, engagement, baseline, seen_at
FROM entries WHERE id = %(id)s
ON CONFLICT DO NOTHING
"""
