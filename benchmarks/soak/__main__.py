"""Runs the soak, prints its figures, and fails if a promise broke. It needs Linux, and root for its own small disk."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from benchmarks.campaign.audit import MUST_BE_ZERO, audit
from benchmarks.campaign.stories import Part
from benchmarks.soak.faults import FAULTS, part
from benchmarks.soak.world import HEARTBEAT, QuietUp, World, number_in
from newsposts_dagster.runtime.home import open_home
from newsposts_dagster_tests.fakes.slack import WRITES
from newsposts_dagster_tests.leaks import leaks, stored
from newsposts_dagster_tests.newsroom import environment, eventually

DISK = "400m"
RECOVERY_SECONDS = 420
MOST_GROWTH = 1.15
WATCHED = ("up", "code server", "daemon", "webserver")
STATUS = {"approved": "published", "rejected": "rejected", "old": "stale"}  # the rest still wait for an editor


def memory(up):
    """Megabytes of PSS, with the age in minutes of each process."""
    processes = {name: psutil.Process(up.process.pid) if name == "up" else part(up, name) for name in WATCHED}
    return {
        name: (process.memory_full_info().pss / 1e6, (time.time() - process.create_time()) / 60)
        for name, process in processes.items()
    }


def recover(world, up, after):
    """Recovered means that a story published now is posted, and that /healthz and Dagster's UI answer."""

    def ui_answers():
        with suppress(httpx.HTTPError):
            return httpx.get(f"{up.url}/server_info").is_success

    began, story = time.monotonic(), world.publish("approved")
    eventually(lambda: story in world.posted and world.health == "ok" and ui_answers(), RECOVERY_SECONDS)
    used = memory(up)
    cells = "".join(f"{megabytes:9.0f} ({minutes:2.0f})" for megabytes, minutes in used.values())
    print(f"{after.replace('_', ' '):32}{time.monotonic() - began:8.0f}{cells}", flush=True)
    return {name: megabytes for name, (megabytes, _) in used.items()}


def chatter_of_quiet_polls(world):
    def chatter():
        return [*world.model.requests, *world.slack.calls("POST", WRITES)]

    def await_poll():
        beats = len(world.site.calls("GET", HEARTBEAT))
        eventually(lambda: len(world.site.calls("GET", HEARTBEAT)) > beats)

    await_poll()
    before = chatter()
    await_poll()
    await_poll()
    return [f"{request.path} {request.body[:200]}" for request in chatter() if request not in before]


def misplaced(world, db):
    statuses = {number_in(row.title): row.status for row in db.execute("SELECT title, status FROM items")}
    return sum(statuses.get(number) != STATUS.get(fate, "pending_approval") for number, fate in world.fates.items())


def shown(world, up):
    yield "the terminal", up.output
    yield "Slack", str(world.slack.messages)
    with httpx.Client(base_url=up.desk_url, follow_redirects=True) as desk:
        desk.get(up.signin_link)
        for path in ("/", "/stories", "/schedule", "/health"):
            yield path, desk.get(path).raise_for_status().text


def judge(world, up, home):
    """What must be zero."""
    world.quiet.set()
    with open_home(home) as opened, opened.store.connect() as db:
        with suppress(AssertionError):
            eventually(lambda: time.sleep(1) or not misplaced(world, db), RECOVERY_SECONDS)
        chatter = chatter_of_quiet_polls(world)
        rows = db.execute("SELECT *, attempt > 1 AS repeated FROM publish_log").fetchall()
        posts = audit(world.mastodon.live, {Part.of(text): text for text in world.approved.values()}, rows, set())
        cards = Counter(number_in(world.slack.shown(card)) for card in world.slack.cards)
        leaked = leaks([*stored(db, home / "data"), *shown(world, up)])
        alerts = [row.message for row in db.execute("SELECT * FROM alerts WHERE cleared_at IS NULL AND NOT notice")]
        print(f"\nStories: {dict(Counter(world.fates.values()))}\nPosts: {dict(+posts)}")
        print(f"/healthz turned to: {dict(world.answers)}", *leaked.items(), *alerts, *chatter, sep="\n")
        return {
            **{name: posts[name] for name in (*MUST_BE_ZERO, "to a person")},
            "stories lost or in the wrong state": misplaced(world, db),
            "stories without exactly one card": sum(cards[n] != (fate != "old") for n, fate in world.fates.items()),
            "old stories posted": sum(world.fates[number] == "old" for number in world.posted),
            "model calls and messages in quiet polls": len(chatter),
            "alerts still open": len(alerts),
            "leaked secrets": len(leaked),
        }


def soak(folder, faults, seed, calm):
    home, world = folder / "home", World(seed)
    home.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK}", "soak", home], check=True)
    world.configure(home)
    try:
        with QuietUp(environment(NEWSPOSTS_HOME=str(home)), folder / "up.log") as up:
            world.start(up.desk_url)
            print(f"{'After':32}{'seconds':>8}{''.join(f'{name:>14}' for name in WATCHED)}   MB (minutes old)")
            first = recover(world, up, "the start")
            for name in faults:
                FAULTS[name](world, up, home)
                recover(world, up, name)
            time.sleep(calm * 60)
            last = recover(world, up, f"{calm:g} calm minutes")
            grown = sum(last[name] > first[name] * MOST_GROWTH for name in WATCHED)
            return judge(world, up, home) | {"processes that grew": grown}
    finally:
        world.over.set()
        shutil.copytree(home / "data/logs", folder / "logs")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="for the order of the faults and the editors' verdicts")
    parser.add_argument("--rounds", type=int, default=1, help="how often each fault strikes")
    parser.add_argument("--calm", type=float, default=4, help="minutes without a fault at the end, to watch memory")
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=list(FAULTS))
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if not given.unshared:
        os.execvp("unshare", ["unshare", "--mount", *sys.orig_argv, "--unshared"])
    faults, folder = given.faults * given.rounds, Path(tempfile.mkdtemp(prefix="soak-"))
    random.Random(given.seed).shuffle(faults)
    print(f"Logs are kept in {folder}", flush=True)
    broken = soak(folder, faults, given.seed, given.calm)
    print(*(f"{count:4} {name}" for name, count in broken.items()), sep="\n")
    sys.exit(any(broken.values()))


main()
