"""Gives stored entries the publisher's link in place of a wrapper, as far as the poll's time allows."""

import asyncio
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, Run
from newsposts_dagster.core.text import explain
from newsposts_dagster.ingest.feeds.wrappers import Throttled, resolve
from newsposts_dagster.ingest.health import MOST_FAILURES
from newsposts_dagster.ingest.new_entries import fingerprint
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.sources.base import PROBLEMS
from newsposts_dagster.rules.links import canonical_url, hash_of
from newsposts_dagster.store.entries import resolve_link

LEAST_TIME = 3.0  # seconds, when the sources have used up the poll's time
MOST_PER_POLL = 1000
MOST_HOSTS = 20
AT_ONCE = 4  # per host
KEEP = timedelta(days=30)
UNRESOLVABLE = "its links cannot be resolved to the publishers' own, so their stories are not posted: "


@dataclass
class _Answers:
    targets: dict[str, str]  # by the wrapper's hash
    errors: dict[str, str] = field(default_factory=dict)  # likewise
    blocks: dict[str, Throttled] = field(default_factory=dict)  # by host


@dataclass(frozen=True)
class _Wrapped:
    """An entry whose link is a wrapper, and how asking about it has gone."""

    id: int
    source: str
    guid: str | None
    link: str
    canonical_url: str
    title: str
    retry_after: datetime | None
    error: str | None
    isolated: bool  # its failure says nothing about its source

    @property
    def host(self) -> str:
        return urlsplit(self.link).netloc

    @property
    def key(self) -> str:
        return hash_of(self.canonical_url.partition("?")[0] if "/articles/" in self.link else self.canonical_url)


def resolve_entries(db: Db, settings: IngestSettings, run: Run, spent: float) -> None:
    """`spent` is how many seconds the poll has taken so far."""
    from newsposts_dagster.clients.http.fetch import TIMEOUT

    db.execute(_GIVE_UP, [settings.max_age])
    names = list(settings.named_sources)
    if not (waiting := db.all(_Wrapped, _WAITING, [names, settings.max_age, MOST_PER_POLL])):
        return
    cached = "SELECT wrapper_hash, target FROM wrappers WHERE wrapper_hash = ANY(%s)"
    answers = _Answers(dict(db.all(tuple[str, str], cached, [[entry.key for entry in waiting]])))
    for entry in waiting:
        if entry.retry_after and entry.retry_after > now():
            answers.blocks[entry.host] = Throttled(entry.error or "its host has asked for a wait", entry.retry_after)
    by_host = defaultdict[str, dict[str, _Wrapped]](dict)
    for entry in waiting:
        if entry.key not in answers.targets and entry.host not in answers.blocks:
            by_host[entry.host].setdefault(entry.key, entry)
    asyncio.run(_ask(settings, list(by_host.values())[:MOST_HOSTS], answers, max(TIMEOUT - spent, LEAST_TIME)))
    with db.transaction():
        _record(db, run, waiting, answers)
        db.execute("DELETE FROM wrappers WHERE resolved_at < now() - %s", [KEEP])


def _record(db: Db, run: Run, waiting: list[_Wrapped], answers: _Answers) -> None:
    """A failure is the link's own, and says nothing of its source, once as many of that source's have resolved."""
    resolved = Counter(entry.source for entry in waiting if entry.key in answers.targets)
    failed = Counter(entry.source for entry in waiting if entry.key in answers.errors and not entry.isolated)
    for entry in waiting:
        if target := answers.targets.get(entry.key):
            _relink(db, run, entry, target)
        elif block := answers.blocks.get(entry.host):
            db.execute(_NOTE_BLOCK, [int(entry.key in answers.errors), explain(block), block.until, entry.id])
        elif error := answers.errors.get(entry.key):
            isolated = entry.isolated or resolved[entry.source] >= failed[entry.source]
            db.execute(_NOTE_FAILURE, [error, isolated, entry.id])


async def _ask(settings: IngestSettings, hosts: list[dict[str, _Wrapped]], answers: _Answers, seconds: float) -> None:
    from newsposts_dagster.clients.http.fetch import Fetcher, FetchError

    sources = settings.named_sources

    async def work(fetcher: Fetcher, queue: dict[str, _Wrapped]) -> None:
        while queue:
            entry = queue.pop(key := next(iter(queue)))
            source = sources[entry.source]
            answers.errors[key] = "no answer came within the poll's time"
            try:
                answers.targets[key] = await resolve(fetcher, entry.link, source.host, source.google_news_url)
                del answers.errors[key]
            except Throttled as block:
                answers.blocks[entry.host] = block
                queue.clear()
            except FetchError as error:
                answers.errors[key] = explain(error)

    async with Fetcher(settings.trusted_hosts) as fetcher:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.gather(*(work(fetcher, queue) for queue in hosts for _ in range(AT_ONCE)))


def _relink(db: Db, run: Run, entry: _Wrapped, target: str) -> None:
    db.execute("INSERT INTO wrappers VALUES (%s, %s) ON CONFLICT DO NOTHING", [entry.key, target])
    db.execute("DELETE FROM unresolved_entries WHERE entry_id = %s", [entry.id])
    canonical = canonical_url(target)
    relinked = fingerprint(entry.source, entry.guid, canonical, entry.title)
    resolve_link(db, entry.id, target, canonical, relinked, run.partition)


def fail_stuck_sources(db: Db, at: datetime) -> list[tuple[str, str, str, str]]:
    """Fail each source of the poll that began `at` that answers, but yields no story since no wrapper resolves.

    Returns each one's name, old and new outcome, and error.
    """
    params = {"at": at, "problems": list(PROBLEMS), "most_polls": MOST_FAILURES, "problem": UNRESOLVABLE}
    with db.transaction():
        stuck = db.all(tuple[str, str, str, str], _FAIL_STUCK, params)
        for name, _, outcome, error in stuck:
            db.execute("UPDATE poll_outcomes SET sources = array_remove(sources, %s) WHERE polled_at = %s", [name, at])
            db.execute("INSERT INTO poll_outcomes VALUES (%s, %s, %s, %s)", [at, outcome, error, [name]])
        if stuck:
            db.execute("DELETE FROM poll_outcomes WHERE polled_at = %s AND sources = '{}'", [at])
    return stuck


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

# A wrapper that has not been asked about yet is no fault, until the story has waited for several polls.
_FAIL_STUCK = """
WITH answered AS (
    SELECT source, outcome FROM source_polls WHERE polled_at = %(at)s AND outcome::text <> ALL(%(problems)s)
), waiting AS (
    UPDATE unresolved_entries u SET polls = u.polls + 1
    FROM unresolved_entries same, LATERAL (SELECT source, baseline FROM entries WHERE id = same.entry_id LIMIT 1) AS e
         JOIN answered a USING (source)
    WHERE same.entry_id = u.entry_id
    RETURNING u.*, e.source, e.baseline, a.outcome
), stuck AS (
    SELECT source, outcome AS was, bool_or(blocked) AS blocked, max(polls) AS polls,
           (array_agg(error ORDER BY blocked DESC, error IS NULL, entry_id DESC))[1] AS error
    FROM waiting WHERE NOT isolated AND (error IS NOT NULL OR NOT baseline AND polls >= %(most_polls)s)
    GROUP BY source, outcome
)
UPDATE sources s
SET outcome = CASE WHEN stuck.blocked THEN 'throttled' ELSE 'failed' END::source_outcome, failures = stuck.polls,
    error = %(problem)s || coalesce(stuck.error, 'each poll runs out of time before it reaches them')
FROM stuck WHERE s.name = stuck.source
RETURNING s.name, stuck.was::text, s.outcome::text, s.error
"""
