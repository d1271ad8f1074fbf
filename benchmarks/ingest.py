"""Fetching and claiming, alone and as a launched run: python -m benchmarks.ingest

With --beside, n8n runs first on the same feeds. That folder holds a harness (run.py) and its feeds (feedserver.py).
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psutil

from benchmarks.feeds import ENTRIES, ONE_IN_TEN, Urls, serving
from benchmarks.measuring import Cost, cpu, measured, postgres_of, print_heading, print_row, scratch_home, total
from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.core.database import Run
from newsposts_dagster.ingest.identity.claim import claim_entries
from newsposts_dagster.ingest.poll import poll
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.runtime.startup import collect_garbage_seldom
from newsposts_dagster_tests.newsroom import environment
from newsposts_dagster_tests.running import Up

CASES = [(30, 100), (1000, 0), (1000, 100), (1000, ONE_IN_TEN), (10_000, 0)]  # feeds, and their latency in ms
STATES = ("all new", "unchanged")
ROUNDS = 3
IDLE_SECONDS = 60
MOST_FOR_N8N = 1000  # feeds, for which it takes 2 GB

_SERVER = """
import pathlib, sys
from bodies import ITEMS, feed_urls
if __name__ == "__main__":
    sys.path.insert(0, {root!r})
    from benchmarks.feeds import main
    main(pathlib.Path(__file__).with_name("bodies.py"))
"""


def fetch_and_claim(home: Home) -> Iterator[tuple[Cost, int]]:
    """A first poll and a second: what each cost, and how many items it added."""
    with home.store.connect() as db:
        for _ in STATES:
            run = Run(str(uuid.uuid4()), partition_of(now()))
            with measured(postgres_of(home)) as cost:
                polled = poll(db, home.config, run, everything=True)
                claim_entries(db, home.config, run)
            assert not polled.problems, polled.summary
            assert not db.first(bool, "SELECT true FROM entries WHERE item_hash IS NULL")
            yield cost, db.one(int, "SELECT count(*) FROM items WHERE run_id = %s", [run.id])


def stages(urls: list[str]) -> list[tuple[Cost, int]]:
    rounds = []
    for _ in range(ROUNDS):
        with scratch_home(sources=urls) as home:
            rounds.append(list(fetch_and_claim(home)))
    return [
        (Cost(median(c.wall for c, _ in state), median(c.cpu for c, _ in state)), min(added for _, added in state))
        for state in zip(*rounds, strict=True)
    ]


def launched(urls: list[str]) -> None:
    """Under `up`. CPU is that of everything, Postgres and the daemon included, from the request to the run's end."""
    with scratch_home(sources=urls, poll_every="10m") as home, home.store.connect() as db:
        polls = "SELECT count(*) FROM dagster.runs WHERE pipeline_name = 'poll' AND status = 'SUCCESS'"
        with Up(environment(NEWSPOSTS_HOME=str(home.path)), home.path / "up.log") as up:
            roots, peaks = [psutil.Process(up.process.pid), postgres_of(home)], []

            def await_polls(number: int) -> None:
                code_server = next(each for each in up.family if "grpc" in each.cmdline())
                while db.first(object, polls) < number:
                    peaks.append(max(map(_peak_mb, code_server.children(recursive=True)), default=0))
                    time.sleep(0.1)

            await_polls(1)
            costs = []
            for number in range(ROUNDS):
                time.sleep(10)
                before = total(roots, cpu)
                db.execute("UPDATE install SET poll_wanted = true")
                await_polls(number + 2)
                time.sleep(1)  # for its process to end
                costs.append(total(roots, cpu) - before)
            wall = db.first(
                object, "SELECT end_time - extract(epoch FROM create_timestamp) FROM dagster.runs ORDER BY -id"
            )
            with measured(*roots, own=False) as idle:
                time.sleep(IDLE_SECONDS)
            pss = total(roots, lambda process: process.memory_full_info().pss / 2**20)
            print_row(len(urls), wall, median(costs), round(max(peaks)), f"{idle.cpu / idle.wall:.1%}", round(pss))


def _peak_mb(process: psutil.Process) -> float:
    try:
        return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    except (OSError, IndexError):
        return 0


def n8n(harness: Path, cases: list[tuple[int, int]], options: list[str]) -> dict[tuple[int, int, int], list[float]]:
    """Wall and CPU seconds, and peak MB, by case and poll. It runs a copy of the harness, on our feed server."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # as root, the harness runs its Postgres as another user
        copy = Path(shutil.copytree(harness, f"{folder}/harness", copy_function=shutil.copyfile))
        copy.chmod(0o755)
        (copy / "feedserver.py").rename(copy / "bodies.py")
        (copy / "feedserver.py").write_text(_SERVER.format(root=str(Path(__file__).resolve().parents[1])))
        command = [sys.executable, str(copy / "run.py"), "--work", f"{folder}/n8n", "--only", "n8n-http"]
        command += ["--feeds", *{str(feeds) for feeds, _ in cases if feeds <= MOST_FOR_N8N}]
        command += ["--latency", *{str(ms) for _, ms in cases}, f"--repeat-large={ROUNDS}"]
        subprocess.run([*command, *options], check=True, stdout=subprocess.DEVNULL)
        rows = map(json.loads, Path(folder, "n8n/results.jsonl").read_text().splitlines())
        found = defaultdict(list)
        for row in filter(lambda row: row.get("complete"), rows):
            case = row["feeds"], row["latency"], int(row["state"] == "warm")
            found[case].append((row["wall"], row["cpu"] + row["pg_cpu"], row["rss_mb"]))
    return {case: list(map(median, zip(*figures, strict=True))) for case, figures in found.items()}


def compare(cases: list[tuple[int, int]], urls: Urls, theirs: dict[tuple[int, int, int], list[float]]) -> None:
    print_heading("Feeds", "ms", "State", "Wall s", "CPU s", "Times faster", "n8n wall s", "n8n CPU s", "n8n peak MB")
    for feeds, ms in cases:
        new = feeds // 10 if ms == ONE_IN_TEN else 0
        for number, (cost, added) in enumerate(stages(urls(feeds, ms))):
            assert added == (new if number else feeds * ENTRIES - new)
            if number or not new:
                other = theirs.get((feeds, ms, number))
                state = "one in ten new" if new else STATES[number]
                print_row(
                    feeds, max(ms, 0), state, cost.wall, cost.cpu, *([other[0] / cost.wall, *other] if other else [])
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to the harness.")
    parser.add_argument("--beside", type=Path, metavar="FOLDER")
    parser.add_argument("--saved", type=Path, metavar="FOLDER", help="also poll 1,000 copies of these real feeds")
    parser.add_argument("--most", type=int, default=10_000, help="leave out the cases with more feeds")
    parser.add_argument("--no-up", action="store_true", help="leave out the whole runs under `up`")
    given, options = parser.parse_known_args()
    cases = [case for case in CASES if case[0] <= given.most]
    theirs = n8n(given.beside, cases, options) if given.beside else {}
    collect_garbage_seldom()  # as in a run
    with serving(max(cases)[0], given.beside and given.beside / "feedserver.py") as urls:
        stages(urls(1, 0))  # imports
        compare(cases, urls, theirs)
        if not given.no_up:
            print_heading("Feeds", "Unchanged run, wall s", "CPU s", "Peak MB, all new", "Idle CPU", "Idle PSS MB")
            for feeds, ms in dict(reversed([case for case in cases if case[1] != ONE_IN_TEN])).items():
                launched(urls(feeds, ms))
    if given.saved:
        with serving(1000, given.saved) as urls:
            print_heading("1,000 real feeds", "New items", "Wall s", "CPU s")
            for state, (cost, added) in zip(STATES, stages(urls(1000, 0)), strict=True):
                print_row(state, added, cost.wall, cost.cpu)


if __name__ == "__main__":
    main()
