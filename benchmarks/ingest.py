"""Fetching and claiming, alone and as a launched run: python -m benchmarks.ingest

With --beside, n8n runs first on the same feeds. That folder holds a harness (run.py) and its feed server.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psutil

from benchmarks.feeds import ENTRIES, serving
from benchmarks.measuring import Cost, cpu, measured, postgres_of, print_heading, print_row, scratch_home, total
from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.core.database import Run
from newsposts_dagster.ingest.identity.claim import claim_entries
from newsposts_dagster.ingest.poll import poll
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.runtime.startup import collect_garbage_seldom
from newsposts_dagster_tests.newsroom import environment
from newsposts_dagster_tests.running import Up

CASES = [(30, 100), (1000, 0), (1000, 100), (10_000, 0)]  # feeds, and their latency in ms
STATES = ("all new", "unchanged")
ROUNDS = 3
IDLE_SECONDS = 60


def fetch_and_claim(home: Home) -> Iterator[Cost]:
    """In each state."""
    with home.store.connect() as db:
        for expected in (len(home.config.sources) * ENTRIES, 0):
            run = Run("benchmark", partition_of(now()))
            with measured(postgres_of(home)) as cost:
                polled = poll(db, home.config, run, everything=True)
                claimed = claim_entries(db, home.config, run).total()
            assert (polled.problems, claimed) == ({}, expected), polled.summary
            yield cost


def stages(urls: list[str]) -> list[Cost]:
    rounds = []
    for _ in range(ROUNDS):
        with scratch_home(sources=urls) as home:
            rounds.append(list(fetch_and_claim(home)))
    return [Cost(median(c.wall for c in state), median(c.cpu for c in state)) for state in zip(*rounds, strict=True)]


def launched(urls: list[str]) -> None:
    """Under `up`. CPU is that of everything, Postgres and the daemon included, from the request to the run's end."""
    with scratch_home(sources=urls) as home, home.store.connect() as db:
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
                db.execute("UPDATE install SET poll_wanted = true")
                while db.first(object, "SELECT poll_wanted FROM install"):
                    before = total(roots, cpu)
                    time.sleep(0.2)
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


def n8n(harness: Path, options: list[str]) -> dict[tuple[int, int, str], list[float]]:
    """Wall and CPU seconds, and peak MB, by case and state."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # as root, the harness runs its Postgres as another user
        command = [sys.executable, harness, "--work", f"{folder}/n8n", "--only", "n8n-http", *options]
        subprocess.run([*command, f"--repeat-large={ROUNDS}"], check=True, stdout=subprocess.DEVNULL)
        rows = map(json.loads, Path(folder, "n8n/results.jsonl").read_text().splitlines())
        found = defaultdict(list)
        for row in filter(lambda row: row.get("complete"), rows):
            state = STATES[row["state"] == "warm"]
            found[row["feeds"], row["latency"], state].append((row["wall"], row["cpu"] + row["pg_cpu"], row["rss_mb"]))
    return {case: list(map(median, zip(*figures, strict=True))) for case, figures in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to the harness.")
    parser.add_argument("--beside", type=Path, metavar="FOLDER")
    parser.add_argument("--most", type=int, default=10_000, help="leave out the cases with more feeds")
    given, options = parser.parse_known_args()
    cases = [case for case in CASES if case[0] <= given.most]
    theirs = n8n(given.beside / "run.py", options) if given.beside else {}
    collect_garbage_seldom()  # as in a run
    with serving(max(cases)[0], given.beside and given.beside / "feedserver.py") as urls:
        stages(urls(1, 0))  # imports
        print_heading("Feeds", "ms", "State", "Wall s", "CPU s", "n8n wall s", "n8n CPU s", "n8n peak MB")
        for case in cases:
            for state, cost in zip(STATES, stages(urls(*case)), strict=True):
                print_row(*case, state, cost.wall, cost.cpu, *theirs.get((*case, state), ()))
        print_heading("Feeds", "Unchanged run, wall s", "CPU s", "Peak MB, all new", "Idle CPU", "Idle PSS MB")
        for feeds, ms in dict(reversed(cases)).items():
            launched(urls(feeds, ms))


if __name__ == "__main__":
    main()
