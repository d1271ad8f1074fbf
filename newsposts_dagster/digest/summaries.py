"""Fills `trend_summaries` for one day. Each summary commits alone, so a rerun pays only for what is missing."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from datetime import date, datetime
from typing import Any, NamedTuple

from psycopg.types.json import Jsonb

from newsposts_dagster.clients.model.calls import Message, Model, Reply
from newsposts_dagster.clients.model.failures import Unavailable
from newsposts_dagster.clients.model.spending import recorder, require_budget
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, advisory_lock
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import count, one_line, shorten
from newsposts_dagster.digest.choosing import Sorter, top_events
from newsposts_dagster.digest.content import HEADLINE, DigestEntry, Input
from newsposts_dagster.digest.days import DAY, bounds
from newsposts_dagster.digest.settings import DigestSettings
from newsposts_dagster.digest.summariser import Summary, request_for, summarise

LOCK_WAIT = 900
MOST_FAILURES = 3
LONGEST_LEAD = 280


class _Unfinished(NamedTuple):
    day: date
    fingerprint: str
    inputs: list[dict[str, str]]
    failures: int


@contextmanager
def working_on(db: Db, day: date) -> Iterator[None]:
    """One run at a time works on a day. The same connection may enter again."""
    with advisory_lock(db, f"digest {day}", LOCK_WAIT) as held:
        if not held:
            raise Outage(f"another run is still working on the digest of {day}")
        yield


def is_sealed(db: Db, day: date) -> bool:
    """Whether someone may have received this day's digest, after which it never changes."""
    return bool(db.first(datetime, "SELECT sealed_at FROM digests WHERE day = %s", [day]))


def load_entries(db: Db, day: date) -> list[DigestEntry]:
    """The day's finished summaries, best first."""
    query = """SELECT to_jsonb(s) FROM trend_summaries s
               WHERE day = %s AND place > 0 AND summariser IS NOT NULL ORDER BY place"""
    return [DigestEntry.model_validate(row) for row in db.all(dict[str, object], query, [day])]


def unfinished_summaries(db: Db, day: date) -> list[_Unfinished]:
    query = """SELECT day, fingerprint, inputs, failures FROM trend_summaries
               WHERE day = %s AND place > 0 AND summariser IS NULL ORDER BY place"""
    return db.all(_Unfinished, query, [day])


def summarise_day(db: Db, settings: DigestSettings, day: date, sorter: Sorter) -> int:
    """How many summaries were made. Raises `Outage` once all that could be made are stored."""
    with working_on(db, day):
        if is_sealed(db, day):
            return 0
        _choose(db, settings, day, sorter)
        waiting = unfinished_summaries(db, day)
        if settings.model is None:
            for row in waiting:
                _store(db, row, Summary())
        elif waiting:
            worker = _Worker(db, settings, Model(settings.model))
            # Calls in flight together could each pass the spending cap.
            workers = settings.model.concurrency if settings.model.max_usd_per_day is None else 1
            with ThreadPoolExecutor(workers) as pool:
                if outages := list(filter(None, pool.map(worker.work, waiting))):
                    raise Outage(f"{count(len(outages), 'story', 'stories')} not summarised: {outages[0]}")
        return len(waiting)


def _choose(db: Db, settings: DigestSettings, day: date, sorter: Sorter) -> None:
    start, end = bounds(settings, day)
    # If the day before went out early, the rest of its stories go in this one.
    sent_until = "SELECT covers_until FROM digests WHERE day = %s AND sealed_at IS NOT NULL"
    start, end = db.first(datetime, sent_until, [day - DAY]) or start, min(end, now())
    events, stories = top_events(db, settings, start, end, sorter)
    with db.transaction():
        db.execute(
            """INSERT INTO digests (day, covers_from, covers_until, stories) VALUES (%s, %s, %s, %s)
               ON CONFLICT (day) DO UPDATE SET covers_from = excluded.covers_from, stories = excluded.stories,
                                               covers_until = excluded.covers_until, content = NULL""",
            [day, start, end, stories],
        )
        db.execute("UPDATE trend_summaries SET place = NULL WHERE day = %s", [day])
        for place, event in enumerate(events, 1):
            inputs = [item.model_dump() for item in event.inputs]
            prompt = settings.model and request_for([], settings.digest_rules.categories)
            asked = json.dumps([prompt, sorted(inputs, key=lambda item: item["item_hash"])])
            title, lead = event.inputs[0].title or event.inputs[0].link, shorten(one_line(event.lead), LONGEST_LEAD)
            db.execute(
                """INSERT INTO trend_summaries (day, fingerprint, place, inputs, outlets, title, summary)
                   VALUES (%s, %s, %s, %s, %s, %s, %s)
                   ON CONFLICT (day, fingerprint) DO UPDATE SET place = excluded.place, outlets = excluded.outlets""",
                [
                    *(day, hashlib.sha256(asked.encode()).hexdigest(), place, Jsonb(inputs), event.outlets),
                    *(shorten(title, 300), lead if lead and lead != title else None),
                ],
            )


def _store(db: Db, row: _Unfinished, summary: Summary) -> None:
    points = Jsonb([point.model_dump() for point in summary.key_points])
    db.execute(
        """UPDATE trend_summaries
           SET summariser = coalesce(%(summariser)s, %(headline)s), title = coalesce(%(title)s, title),
               summary = coalesce(%(summary)s, summary), category = %(category)s, key_points = %(key_points)s,
               confidence = %(confidence)s, problems = %(problems)s, reply = %(reply)s
           WHERE day = %(day)s AND fingerprint = %(row)s""",
        asdict(summary) | {"key_points": points, "headline": HEADLINE, "day": row.day, "row": row.fingerprint},
    )


class _Worker:
    """Threads share it, and its connection, on which each statement commits alone."""

    def __init__(self, db: Db, settings: DigestSettings, model: Model) -> None:
        self.db, self.settings, self.model = db, settings, model

    def work(self, row: _Unfinished) -> Outage | None:
        inputs = [Input.model_validate(item) for item in row.inputs]
        try:
            _store(self.db, row, summarise(self._ask, inputs, self.settings.digest_rules.categories))
        except Unavailable as outage:
            return outage
        except Outage as outage:
            return self._failed(row, outage)
        return None

    def _failed(self, row: _Unfinished, outage: Outage) -> Outage | None:
        """A story on which a working model keeps failing must not hold the others back."""
        self.db.execute(
            "UPDATE trend_summaries SET failures = failures + 1 WHERE day = %s AND fingerprint = %s",
            [row.day, row.fingerprint],
        )
        if row.failures + 1 < MOST_FAILURES:
            return outage
        try:
            require_budget(self.db, self.settings)
            self.model.probe(recorder(self.db, "digest"))
        except Outage:
            return outage
        _store(self.db, row, Summary(problems=[f"the model keeps failing on this story: {outage}"]))
        return None

    def _ask(self, messages: Sequence[Message], schema: dict[str, Any], room: int) -> Reply:
        require_budget(self.db, self.settings)
        return self.model.ask(messages, schema, "trend_summary", recorder(self.db, "digest"), room=room)
