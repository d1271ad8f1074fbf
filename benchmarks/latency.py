"""How long an editor waits under `up`, with fakes of Slack and Mastodon: python -m benchmarks.latency"""

import random
import re
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.measuring import print_heading, print_row, scratch_home
from newsposts_dagster_tests.fakes.mastodon import FakeMastodon
from newsposts_dagster_tests.fakes.site import FakeSite
from newsposts_dagster_tests.fakes.slack import FakeSlack
from newsposts_dagster_tests.newsroom import EDITOR_ID, environment, eventually, newsposts
from newsposts_dagster_tests.running import Up

ROUNDS = 10


def _row(name: str, times: list[float]) -> None:
    print_row(name, median(times), max(times))


def approvals() -> None:
    draw, times = random.Random(0), {"Click to acknowledgement": [], "Click to post": [], "Reaction to post": []}
    with FakeSite() as site, FakeSlack() as slack, FakeMastodon() as mastodon:
        for number in range(2 * ROUNDS):
            site.publish(f"Story {number}")
        with (
            scratch_home(
                sources=[site.feed_url()],
                first_poll=2 * ROUNDS,
                editors=[{"name": "desk", "slack": EDITOR_ID}],
                slack=slack.settings | {"app_token": slack.app_token},
                channels={"toots": mastodon.settings},
            ) as home,
            Up(environment(NEWSPOSTS_HOME=str(home.path)), home.path / "up.log"),
        ):
            eventually(lambda: len(slack.cards) == 2 * ROUNDS and slack.sockets)
            for number, card in enumerate(slack.cards):
                time.sleep(draw.uniform(2, 7))  # anywhere in the sensor's turn
                began = time.perf_counter()
                if number % 2:
                    slack.click(card, EDITOR_ID, "Approve")
                    times["Click to acknowledgement"].append(time.perf_counter() - began)
                else:
                    slack.react(card, EDITOR_ID)
                eventually(lambda number=number: len(mastodon.texts) > number)
                times["Click to post" if number % 2 else "Reaction to post"].append(time.perf_counter() - began)
    for name, each in times.items():
        _row(name, each)


def demo() -> None:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        with Up(environment(NEWSPOSTS_HOME=folder), Path(folder, "up.log"), "--demo") as up:
            up.await_output("--as you")
            newsposts(*re.findall(r"--home .* --as you", up.output)[0].split())
            up.await_output("Published to")
            _row("Start of the demo to its first post", [time.perf_counter() - began])


def main() -> None:
    print_heading("Seconds", "Median", "Slowest")
    approvals()
    demo()


if __name__ == "__main__":
    main()
