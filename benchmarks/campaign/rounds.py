"""One round: a new home and new platforms, stories through the real pipeline, then delivery under fire."""

import contextlib
import itertools
import random
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import psycopg

from benchmarks.campaign.audit import MUST_BE_ZERO, audit
from benchmarks.campaign.faults import LAG, SETTLE, TIMEOUT, Crew, plague
from newsposts_dagster.core.database import Db, migrate, scalar
from newsposts_dagster.core.media import CHUNK
from newsposts_dagster.publishing.dispatcher import dispatch
from newsposts_dagster.runtime.postgres import embedded_postgres
from newsposts_dagster_tests.channels.clipped import drafted_clips, offer, serving_files
from newsposts_dagster_tests.channels.written import poll_with_articles
from newsposts_dagster_tests.fakes.platform import FakePlatform
from newsposts_dagster_tests.fakes.platforms import PLATFORMS
from newsposts_dagster_tests.fakes.site import FakeSite
from newsposts_dagster_tests.newsroom import Newsroom

T = TypeVar("T")

LONGEST_ROUND = 240
MISHAP_EVERY = 1.5


@dataclass
class Results:
    kinds: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    faults: Counter[str] = field(default_factory=Counter)

    @property
    def total(self) -> Counter[str]:
        return sum(self.kinds.values(), Counter())

    @property
    def breaches(self) -> dict[str, int]:
        return {column: self.total[column] for column in MUST_BE_ZERO if self.total[column]}


@contextlib.contextmanager
def scratch_room() -> Iterator[Newsroom]:
    with tempfile.TemporaryDirectory() as folder, embedded_postgres(Path(folder)) as url, FakeSite() as site:
        room = Newsroom(Path(folder, "home"), url, site)
        migrate(room.db)
        yield room


def _with_file(text: str, digest: str | None) -> str:
    return f"{text} {digest}" if digest else text


def plant(
    room: Newsroom, fakes: Mapping[str, FakePlatform], stories: int, unapproved: int = 0
) -> dict[str, dict[str, str]]:
    """By channel and story number, the approved text and file. Other stories are rejected, or left waiting."""
    titles = [f"Story number {number} (R&D) café" for number in range(stories + unapproved)]
    room.configure(first_poll=len(titles), review={"max_open": len(titles)})
    for_clips = tuple(name for name, fake in fakes.items() if fake.takes_clips)
    if len(for_clips) < len(fakes):
        for title in titles:
            room.site.publish(title)
        poll_with_articles(room)
    if for_clips:
        sizes = itertools.cycle([CHUNK + 1000, *[1000] * 9])  # some go in several pieces
        drafted_clips(room, [offer(room, title, next(sizes), title, only=for_clips) for title in titles])
    approved: dict[str, dict[str, str]] = {name: {} for name in fakes}
    for item in room.sql("SELECT item_hash, title FROM items ORDER BY title"):
        if (number := titles.index(item.title)) < stories:
            for name, draft in room.decide(item.item_hash).approved.items():
                approved[name][str(number)] = _with_file(draft.text, draft.media and draft.media.digest)
        elif number % 2:
            room.decide(item.item_hash, "rejected")
    return approved


def _surely(room: Newsroom, ask: Callable[[Db], T]) -> T:
    for _ in range(600):
        with contextlib.suppress(psycopg.OperationalError), room.store.connect() as db:
            return ask(db)
        time.sleep(0.1)
    raise RuntimeError("the database did not come back")


def _hurry(db: Db) -> int:
    """Cut the waits between tries short, and count the posts still to settle. Deadlines and `settle` stay real."""
    soon = "now() + interval '0.5 s'"
    db.execute(
        f"""UPDATE publish_log SET retry_at = {soon} WHERE id IN (
                SELECT id FROM publish_log WHERE state IN ('scheduled', 'uncertain') AND retry_at > {soon}
                FOR NO KEY UPDATE SKIP LOCKED)"""
    )
    db.execute(f"UPDATE channels SET held_until = {soon} WHERE held_until > {soon}")
    return scalar(db, "SELECT count(*) FROM publish_log WHERE state IN ('scheduled', 'sending', 'uncertain')")


def _with_a_person(db: Db) -> list[Any]:
    return db.execute("SELECT id FROM publish_log WHERE state = 'needs_person'").fetchall()


def _deliver(room: Newsroom, rng: random.Random, sabotage: str | None, tally: Counter[str]) -> None:
    crew = Crew(room.path, room.store, room.path.parent, sabotage, tally)
    mishaps = itertools.cycle(
        (crew.kill, crew.freeze, crew.kill, crew.crash_database, crew.kill, crew.freeze, crew.kill)
    )
    deadline, at_start = time.monotonic() + LONGEST_ROUND, _surely(room, _hurry)
    try:
        while time.monotonic() < deadline:
            time.sleep(rng.uniform(0.5, 1.5) * MISHAP_EVERY)
            awake, left = crew.tend(), _surely(room, _hurry)
            if awake and not left:
                break
            if at_start / 10 < left < at_start:
                next(mishaps)(rng)
        time.sleep(TIMEOUT + LAG)  # for a woken worker, or a late commit, to do its worst
    finally:
        crew.dismiss()


def play_round(
    results: Results,
    seed: int,
    *,
    stories: int,
    accounts: int,
    rate: float,
    sabotage: str | None = None,
    kinds: Iterable[str] = PLATFORMS,
) -> None:
    with scratch_room() as room, contextlib.ExitStack() as stack:
        fakes = {f"{kind}-{n}": stack.enter_context(PLATFORMS[kind]()) for kind in kinds for n in range(accounts)}
        stack.enter_context(serving_files(room))
        timing = {"timeout": f"{TIMEOUT}s", "settle": f"{SETTLE}s"}
        room.configure(channels={name: fake.settings | timing for name, fake in fakes.items()})
        approved = plant(room, fakes, stories, unapproved=max(2, stories // 10))
        for name, fake in fakes.items():
            plague(fake, random.Random(f"{seed} {name}"), rate, results.faults)
        _deliver(room, random.Random(seed), sabotage, results.faults)
        asked = {row.id for row in _surely(room, _with_a_person)}
        for fake in fakes.values():
            fake.fault_for = lambda request: None
        dispatch(room.store, room.config, room.config.channels, eager=True)  # the later look-up that these would get
        query = """SELECT p.*, EXISTS (SELECT FROM publish_attempts a, publish_attempts b
                                       WHERE a.post_id = p.id AND b.post_id = p.id AND a.event = 'unknown'
                                         AND b.event = 'sending' AND b.attempt > a.attempt) AS repeated
                   FROM publish_log p"""
        rows = _surely(room, lambda db: db.execute(query).fetchall())
        for name, fake in fakes.items():
            own = [row for row in rows if row.channel == name]
            live = {id: _with_file(text, fake.takes_clips and fake.digest_of(id)) for id, text in fake.live.items()}
            results.kinds[name.rpartition("-")[0]].update(audit(live, approved[name], own, asked))
