"""One round: a new home and new platforms, stories through the real pipeline, then delivery under faults."""

import contextlib
import itertools
import random
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.campaign.audit import BREACHES, judge
from benchmarks.campaign.changes import account_of
from benchmarks.campaign.editor import EMBARGOED, Editor, with_spares
from benchmarks.campaign.faults import inject_faults
from benchmarks.campaign.incidents import RIVAL, SCRIPTS, Operator
from benchmarks.campaign.installation import Installation, hurry
from benchmarks.campaign.stories import add_threads_and_images, title_of
from benchmarks.campaign.timing import LAG, SETTLE, STALLED, TIMEOUT
from benchmarks.campaign.witness import Witness
from newsposts_dagster.content.media import CHUNK
from newsposts_dagster.core.database import migrate
from newsposts_dagster.core.newsrooms import MAIN
from newsposts_dagster.publishing.renaming import identify
from newsposts_dagster.runtime.postgres.server import embedded_postgres
from newsposts_dagster_tests.channels.clipped import drafted_clips, offer, serving_files
from newsposts_dagster_tests.channels.written import poll_with_articles
from newsposts_dagster_tests.fakes.platform import FakePlatform
from newsposts_dagster_tests.fakes.platforms import PLATFORMS
from newsposts_dagster_tests.fakes.site import FakeSite
from newsposts_dagster_tests.newsroom import Newsroom

MISHAP_EVERY = 2.0
LAST_STEP_AT = 0.6  # of the posts
MOST_TRIES = 20  # of one post that count as progress, since the editor would resend a hopeless one for ever

NEWSROOMS = (MAIN, "north", "south")

_PROGRESS = f"""SELECT count(*) FILTER (WHERE unfinished(state) AND NOT ({EMBARGOED}))
                       + (SELECT count(*) FROM post_requests WHERE state = 'waiting' AND kind <> 'complete') AS left,
                       coalesce(sum(least(attempt, {MOST_TRIES})), 0) AS tried
                FROM post_parts WHERE channel <> '{RIVAL}'"""

_STALLED = f"""
SELECT concat_ws(' ', 'stalled:', channel, final_text, state, error, 'due in ' || (due_at - now()),
                 'retry in ' || (retry_at - now()), 'held: ' || held)
FROM post_parts LEFT JOIN channels ON name = channel WHERE unfinished(state) AND NOT ({EMBARGOED}) LIMIT 5"""

_ROWS = """SELECT p.*, EXISTS (SELECT FROM publish_attempts a, publish_attempts b
                               WHERE a.post_id = p.id AND b.post_id = p.id AND a.event = 'unknown'
                                 AND b.event = 'sending' AND b.attempt > a.attempt) AS repeated,
                  EXISTS (SELECT FROM post_actions a
                          WHERE a.post_id = p.id AND action IN ('resend', 'posted')) AS resent,
                  (SELECT string_agg(concat_ws(' ', to_char(at, 'MI:SS'), event, detail), ', ' ORDER BY id)
                   FROM publish_attempts WHERE post_id = p.id) AS trail,
                  (SELECT string_agg(concat_ws(' ', to_char(requested_at, 'MI:SS'), kind, state, error), ', '
                                     ORDER BY id)
                   FROM post_requests WHERE post_id = p.id) AS requests
           FROM post_parts p ORDER BY id"""


@dataclass
class Results:
    kinds: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    faults: Counter[str] = field(default_factory=Counter)
    struck: Counter[str] = field(default_factory=Counter)  # faults, by each route of a fake that could have had one
    steps: Counter[str] = field(default_factory=Counter)  # the operator's
    trails: list[str] = field(default_factory=list)  # what the ledger says of each post that went wrong

    def add(self, other: "Results") -> None:
        for kind, counts in other.kinds.items():
            self.kinds[kind].update(counts)
        self.faults.update(other.faults)
        self.struck.update(other.struck)
        self.steps.update(other.steps)
        self.trails += other.trails

    @property
    def total(self) -> Counter[str]:
        return sum(self.kinds.values(), Counter())

    @property
    def breaches(self) -> dict[str, int]:
        return {column: self.total[column] for column in BREACHES if self.total[column]}


@contextlib.contextmanager
def scratch_room() -> Iterator[Newsroom]:
    with tempfile.TemporaryDirectory() as folder, embedded_postgres(Path(folder)) as url, FakeSite() as site:
        room = Newsroom(Path(folder, "home"), url, site)
        migrate(room.db)
        yield room


def _draft(room: Newsroom, fakes: Mapping[str, FakePlatform], stories: int) -> None:
    titles = [title_of(number) for number in range(stories)]
    room.configure(first_poll=len(titles), review={"max_open": 2 * len(titles)})
    for_clips = tuple(name for name, fake in fakes.items() if fake.takes_clips)
    if len(for_clips) < len(fakes):
        for title in titles[len(room.site.feeds["news"]) :]:  # newsrooms share the feed
            room.site.publish(title)
        poll_with_articles(room)
    if for_clips:
        sizes = itertools.cycle([CHUNK + 1000, *[1000] * 9])  # some go in several pieces
        drafted_clips(room, [offer(room, title, next(sizes), title, only=for_clips) for title in titles])


def plant(room: Newsroom, fakes: Mapping[str, FakePlatform], stories: int) -> None:
    """This many approved posts for each channel."""
    _draft(room, fakes, stories)
    for item in room.sql("SELECT item_hash FROM items ORDER BY title"):
        room.decide(item.item_hash)


@dataclass
class _Round:
    operator: Operator
    witnesses: Collection[Witness]
    rng: random.Random
    tally: Counter[str]
    held_for_nothing: int = 0
    stalled: list[str] = field(default_factory=list)  # what still waited when the last delivery gave up

    def __post_init__(self) -> None:
        self._mishaps = itertools.cycle(("kill -9", "worker frozen", "database restart", "kill -9", "worker frozen"))
        self._next_mishap = time.monotonic() + MISHAP_EVERY

    def _mishap(self) -> None:
        main, name = self.operator.main, next(self._mishaps)
        if name == "database restart":
            main.crash_database()
        elif not (main.crew.kill if name == "kill -9" else main.crew.freeze)(main.crew.anyone(self.rng)):
            return
        self.tally[name] += 1
        self._next_mishap = time.monotonic() + self.rng.uniform(0.5, 1.5) * MISHAP_EVERY

    def deliver(self, until: float = float("inf")) -> None:
        """Until this many posts are public, or nothing is left to settle."""
        progress, since, editors = None, time.monotonic(), self.operator.editors
        while (public := sum(len(each.public_at) for each in self.witnesses)) < until:
            main = self.operator.main
            for crew in self.operator.crews():
                crew.require_alive()
            awake = all(crew.awake for crew in self.operator.crews())
            if main.ask(lambda db: db.one(bool, "SELECT database_held()")):
                self.held_for_nothing += 1
                self.operator.release()
            changes = sum(main.ask_each(lambda db, config: editors[db.newsroom].make_changes(db, config)))
            main.ask_each(lambda db, config: editors[db.newsroom].settle(db, config))
            main.ask_each(lambda db, _: hurry(db))
            left, tried = map(sum, zip(*main.ask_each(lambda db, _: db.one(tuple[int, int], _PROGRESS)), strict=True))
            if (public, left, tried) != progress:
                progress, since = (public, left, tried), time.monotonic()
                if left > public / 10 and since > self._next_mishap:
                    self._mishap()
            if (awake and not left and not changes) or time.monotonic() > since + STALLED:
                self.stalled = main.ask(lambda db: db.all(str, _STALLED))
                return
            time.sleep(0.25)


def _with_rival(channels: dict[str, dict[str, Any]], fakes: Mapping[str, FakePlatform]) -> str | None:
    """Gives the last of several newsrooms a channel on an account of the first, and returns that account's name."""
    name = next((name for name in channels[MAIN] if not fakes[name].takes_clips), None)
    if len(channels) == 1 or name is None:
        return None
    channels[list(channels)[-1]][RIVAL] = channels[MAIN][name]
    return name


def play_round(
    seed: int,
    script: str,
    *,
    stories: int,
    accounts: int,
    rate: float,
    kinds: Iterable[str] = PLATFORMS,
    fault: str | None = None,
    newsrooms: int = 1,
) -> Results:
    results = Results()
    with contextlib.ExitStack() as stack:
        folder, rng = Path(stack.enter_context(tempfile.TemporaryDirectory())), random.Random(seed)
        names = NEWSROOMS[:newsrooms]
        owner = {f"{kind}-{n}": names[n // accounts] for kind in kinds for n in range(accounts * newsrooms)}
        fakes = {name: stack.enter_context(PLATFORMS[name.rpartition("-")[0]]()) for name in owner}
        timing = {"timeout": f"{TIMEOUT}s", "settle": f"{SETTLE}s"}
        channels = {each: {n: fakes[n].settings | timing for n in owner if owner[n] == each} for each in names}
        contested = _with_rival(channels, fakes)
        editors = {name: Editor(stories, rng, fakes, shift) for shift, name in enumerate(names)}
        (folder / "home").mkdir()
        operator = Operator(Installation(folder / "home"), channels, editors)
        stack.callback(operator.close)
        store = operator.main.open().store
        room = Newsroom(folder / "files", store.url, stack.enter_context(FakeSite()))
        room.path, room.store = operator.main.path, store
        stack.enter_context(serving_files(room))
        room.configure(channels=channels[MAIN])
        rooms = {MAIN: room} | {name: room.add_newsroom(name, channels=channels[name]) for name in names[1:]}
        if contested:
            identify(store, room.db, contested, room.config.channels[contested])
        for name, each in rooms.items():
            _draft(each, own := {n: fake for n, fake in fakes.items() if owner[n] == name}, with_spares(stories))
            add_threads_and_images(each, own)
        for name, each in rooms.items():
            editors[name].decide_most(each.db, each.config)
        room.close()

        witnesses = {name: Witness(fake) for name, fake in fakes.items()}
        for name, fake in fakes.items():
            inject_faults(
                fake, random.Random(f"{seed} {name}"), rate, fault, results.faults, results.struck, operator.crews
            )
        played = _Round(operator, witnesses.values(), rng, results.faults)
        operator.main.work()
        for place, step in enumerate(steps := SCRIPTS[script], 1):
            played.deliver(until=stories * len(fakes) * LAST_STEP_AT * place / len(steps))
            step(operator)
            room.store = operator.main.store  # from which the desk serves files
            results.steps[step.__name__.replace("_", " ")] += 1
        operator.approve_the_rest()
        played.deliver()
        operator.main.ask_each(lambda db, config: editors[db.newsroom].lift_embargoes(db, config))
        played.deliver()
        time.sleep(TIMEOUT + LAG)  # for a woken worker, or a late commit, to do its worst
        rows = dict(operator.main.ask_each(lambda db, _: (db.newsroom, db.execute(_ROWS).fetchall())))
        operator.close()

        for name, witness in witnesses.items():
            own = [row for row in rows[owner[name]] if account_of(row.channel) == name]
            counts, trails = judge(name, witness, editors[owner[name]], own)
            results.kinds[name.rpartition("-")[0]].update(counts)
            results.trails += trails
        results.trails += played.stalled
        results.kinds[name.rpartition("-")[0]]["held for nothing"] += played.held_for_nothing
    return results
