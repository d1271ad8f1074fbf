"""Gives stored entries the publisher's link in place of a wrapper, as far as the poll's time allows."""

import asyncio
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, Run
from newsposts_dagster.core.text import explain
from newsposts_dagster.ingest.entry_storage import fingerprint
from newsposts_dagster.ingest.feeds.wrappers import Throttled, resolve
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.rules.links import canonical_url, hash_of

LEAST_TIME = 3.0  # seconds, when the sources have used up the poll's time
MOST_PER_POLL = 1000
MOST_HOSTS = 20
AT_ONCE = 4  # per host
KEEP = timedelta(days=30)


@dataclass
class _Answers:
    targets: dict[str, str]  # by the wrapper's hash
    errors: dict[str, str] = field(default_factory=dict)  # likewise
    blocks: dict[str, Throttled] = field(default_factory=dict)  # by host


def _host(entry: Any) -> str:
    return str(urlsplit(entry.link).netloc)


def _key(entry: Any) -> str:
    return hash_of(entry.canonical_url.partition("?")[0] if "/articles/" in entry.link else entry.canonical_url)


def resolve_entries(db: Db, settings: IngestSettings, run: Run, spent: float) -> None:
    """`spent` is how many seconds the poll has taken so far."""
    from newsposts_dagster.clients.http.fetch import TIMEOUT

    db.execute(_GIVE_UP, [settings.max_age])
    names = list(settings.named_sources)
    if not (waiting := db.execute(_WAITING, [names, settings.max_age, MOST_PER_POLL]).fetchall()):
        return
    keys = [_key(entry) for entry in waiting]
    cached = db.execute("SELECT wrapper_hash, target FROM wrappers WHERE wrapper_hash = ANY(%s)", [keys])
    answers = _Answers(dict(cached.fetchall()))
    for entry in waiting:
        if entry.retry_after and entry.retry_after > now():
            answers.blocks[_host(entry)] = Throttled(entry.error or "its host has asked for a wait", entry.retry_after)
    by_host = defaultdict[str, dict[str, Any]](dict)
    for key, entry in zip(keys, waiting, strict=True):
        if key not in answers.targets and _host(entry) not in answers.blocks:
            by_host[_host(entry)].setdefault(key, entry)
    asyncio.run(_ask(settings, list(by_host.values())[:MOST_HOSTS], answers, max(TIMEOUT - spent, LEAST_TIME)))
    with db.transaction():
        _record(db, run, list(zip(keys, waiting, strict=True)), answers)
        db.execute("DELETE FROM wrappers WHERE resolved_at < now() - %s", [KEEP])


def _record(db: Db, run: Run, waiting: list[tuple[str, Any]], answers: _Answers) -> None:
    """A failure is the link's own, and says nothing of its source, once as many of that source's have resolved."""
    resolved = Counter(entry.source for key, entry in waiting if key in answers.targets)
    failed = Counter(entry.source for key, entry in waiting if key in answers.errors and not entry.isolated)
    for key, entry in waiting:
        if target := answers.targets.get(key):
            _relink(db, run, entry, key, target)
        elif block := answers.blocks.get(_host(entry)):
            db.execute(_NOTE_BLOCK, [int(key in answers.errors), explain(block), block.until, entry.id])
        elif error := answers.errors.get(key):
            isolated = entry.isolated or resolved[entry.source] >= failed[entry.source]
            db.execute(_NOTE_FAILURE, [error, isolated, entry.id])


async def _ask(settings: IngestSettings, hosts: list[dict[str, Any]], answers: _Answers, seconds: float) -> None:
    from newsposts_dagster.clients.http.fetch import Fetcher, FetchError

    sources = settings.named_sources

    async def work(fetcher: Fetcher, queue: dict[str, Any]) -> None:
        while queue:
            entry = queue.pop(key := next(iter(queue)))
            source = sources[entry.source]
            answers.errors[key] = "no answer came within the poll's time"
            try:
                own_host = urlsplit(source.address).hostname
                answers.targets[key] = await resolve(fetcher, entry.link, own_host, source.google_news_url)
                del answers.errors[key]
            except Throttled as block:
                answers.blocks[_host(entry)] = block
                queue.clear()
            except FetchError as error:
                answers.errors[key] = explain(error)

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
SELECT e.id, e.source, e.guid, e.link, e.canonical_url, e.title, u.retry_after, u.error, u.isolated
FROM unresolved_entries u, LATERAL (SELECT * FROM entries WHERE id = u.entry_id LIMIT 1) AS e
WHERE e.source = ANY(%s)
ORDER BY (u.retry_after > now()) IS NOT TRUE, e.baseline OR (e.published_at < now() - %s) IS TRUE, u.tries,
         e.published_at DESC NULLS LAST, e.id
LIMIT %s
"""

_NOTE_BLOCK = """
UPDATE unresolved_entries SET tries = tries + %s, error = %s, retry_after = %s, blocked = true, isolated = false
WHERE entry_id = %s
"""

_NOTE_FAILURE = """
UPDATE unresolved_entries SET tries = tries + 1, error = %s, retry_after = NULL, blocked = false, isolated = %s
WHERE entry_id = %s
"""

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
