"""How long people wait under `up`, with fakes of a site, Slack and a platform: python -m benchmarks.latency [PART]...

CPU is that of every process of `up`, Postgres included, from the start of the wait until all its runs have ended.
"""

import argparse
import random
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import psutil

from benchmarks.feeds import serving
from benchmarks.measuring import Cost, measured, postgres_of, print_heading, print_row, scratch_home, total
from newsposts_dagster.core.database import Db
from newsposts_dagster.ingest.push.hooks import hook_path
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.store.runs import set_poll_wanted
from newsposts_dagster_tests.fakes.bluesky import FakeBluesky
from newsposts_dagster_tests.fakes.mastodon import FakeMastodon
from newsposts_dagster_tests.fakes.site import FakeSite, picture
from newsposts_dagster_tests.fakes.slack import FakeSlack
from newsposts_dagster_tests.newsroom import EDITOR_ID, environment, eventually, newsposts
from newsposts_dagster_tests.running import Up

ROUNDS = 10
IDLE_SECONDS = 60
HEADLINES = (
    *("Port reopens after storm", "Council passes its budget", "Puffins return to the cliffs", "Library extends hours"),
    *("Rail strike is called off", "School wins a chess title", "Bakery marks a century", "Hospital opens a new wing"),
    *("Orchestra names its conductor", "Farmers report a record harvest"),
)
PARAGRAPH = "Officials confirmed the news on Tuesday, and said that residents would be told more in the coming days."


@dataclass
class Bench:
    home: Home
    db: Db
    up: Up
    costs: dict[str, list[Cost]] = field(default_factory=lambda: defaultdict(list))
    draw: random.Random = field(default_factory=lambda: random.Random(0))

    @property
    def roots(self) -> list[psutil.Process]:
        return [psutil.Process(self.up.process.pid), postgres_of(self.home)]

    def runs(self, where: str) -> int:
        return self.db.one(int, f"SELECT count(*) FROM dagster.runs WHERE {where}")

    def settle(self) -> None:
        eventually(lambda: not self.runs("status NOT IN ('SUCCESS', 'FAILURE')"), 300)
        assert not self.runs("status = 'FAILURE'"), self.up.output

    def time(self, name: str, act: Callable[[], object], done: Callable[[], object]) -> None:
        time.sleep(self.draw.uniform(2, 7))  # anywhere in the sensors' turn
        self.settle()
        with measured(*self.roots, own=False) as cost:
            began = time.perf_counter()
            act()
            while not done():
                assert time.perf_counter() < began + 120, f"{name}: it did not happen"
                time.sleep(0.01)
            waited = time.perf_counter() - began
            self.settle()
        self.costs[name].append(Cost(waited, cost.cpu))


@contextmanager
def running(**config: Any) -> Iterator[Bench]:
    """Once its first poll has ended. Prints what was timed."""
    with (
        scratch_home(poll_every="1h", **config) as home,
        home.store.connect() as db,
        Up(environment(NEWSPOSTS_HOME=str(home.path)), home.path / "up.log") as up,
    ):
        bench = Bench(home, db, up)
        eventually(lambda: bench.runs("status = 'SUCCESS'"), 600)
        yield bench
    for name, costs in bench.costs.items():
        walls = [cost.wall for cost in costs]
        print_row(name, median(walls), max(walls), median(cost.cpu for cost in costs))


def _desk(site: FakeSite, slack: FakeSlack, channel: object) -> dict[str, Any]:
    return {
        "sources": [{"name": "news", "url": site.feed_url()}],
        "editors": [{"name": "desk", "slack": EDITOR_ID}],
        "slack": slack.settings | {"app_token": slack.app_token},
        "channels": {"social": channel},
    }


def pings() -> None:
    """With no language model. Each story is compared by the sentence model, and has a page and an image to read."""
    with FakeSite() as site, FakeSlack() as slack, FakeBluesky() as bluesky:
        site.publish("An older story")  # so that the sentence model is downloaded first
        with running(first_poll=1, **_desk(site, slack, bluesky.settings)) as bench, httpx.Client() as cms:
            hook = bench.up.desk_url + hook_path(bench.db, bench.home.config, "news")
            for number, title in enumerate(HEADLINES[:ROUNDS], 2):
                site.article(site.publish(title, PARAGRAPH), *[PARAGRAPH] * 10, image=picture((1200, 630), "JPEG"))
                bench.time(
                    "Ping to Slack card",
                    lambda: cms.post(hook).raise_for_status(),
                    lambda number=number: len(slack.cards) >= number,
                )
                assert slack.pictures(slack.card(title)), "the card lacks its link preview"


def approvals() -> None:
    with FakeSite() as site, FakeSlack() as slack, FakeMastodon() as mastodon:
        for number in range(2 * ROUNDS):
            site.publish(f"Story {number}")
        with running(first_poll=2 * ROUNDS, **_desk(site, slack, mastodon.settings)) as bench:
            eventually(lambda: len(slack.cards) == 2 * ROUNDS and slack.sockets)
            ways = {
                "Click to post": lambda card: slack.click(card, EDITOR_ID, "Approve"),
                "Reaction to post": lambda card: slack.react(card, EDITOR_ID),
            }
            for number, (card, name) in enumerate(zip(slack.cards, [*ways] * ROUNDS, strict=True)):
                bench.time(name, lambda name=name, card=card: ways[name](card), lambda n=number: mastodon.texts[n:])


def runs() -> None:
    """The feeds take 100 ms each, and are unchanged."""
    with serving(30) as urls, running(sources=urls(30, 100)) as bench:
        asked: list[float] = []

        def ask() -> None:
            asked.append(time.time())
            set_poll_wanted(bench.db, True)

        def ended() -> int:
            return bench.runs(f"pipeline_name = 'poll' AND status = 'SUCCESS' AND start_time > {asked[-1]}")

        for _ in range(ROUNDS):
            bench.time("A whole run over 30 feeds, request to end", ask, ended)


def demo() -> None:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        with Up(environment(NEWSPOSTS_HOME=folder), Path(folder, "up.log"), "--demo") as up:
            up.await_output("--as you")
            newsposts(*re.findall(r"--home .* --as you", up.output)[0].split())
            up.await_output("Published to")
            print_row("Start of the demo to its first post", time.perf_counter() - began, "", "")


def idle(feeds: list[int]) -> None:
    print_heading("Feeds", "Idle `up`, share of a core", "PSS, MB")
    with serving(max(feeds)) as urls:
        for number in feeds:
            with running(sources=urls(number, 0)) as bench:
                time.sleep(15)
                with measured(*bench.roots, own=False) as cost:
                    time.sleep(IDLE_SECONDS)
                pss = total(bench.roots, lambda process: process.memory_full_info().pss / 2**20)
                print_row(number, f"{cost.cpu / cost.wall:.1%}", round(pss))


def main() -> None:
    waits = {part.__name__: part for part in (pings, approvals, runs, demo)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(waits)} or idle; by default all")
    parser.add_argument("--feeds", type=int, nargs="+", default=[30], help="the homes that `idle` measures")
    given = parser.parse_args()
    parts = given.parts or [*waits, "idle"]
    if unknown := set(parts) - {*waits, "idle"}:
        parser.error(f"no part is named {min(unknown)}")
    if chosen := [waits[name] for name in parts if name in waits]:
        print_heading("Seconds", "Median", "Slowest", "CPU, median")
    for part in chosen:
        part()
    if "idle" in parts:
        idle(given.feeds)


if __name__ == "__main__":
    main()
