"""What the benchmarks share: scratch homes, and the cost of a family of processes."""

import contextlib
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import yaml

from newsposts_dagster.config import CONFIG_FILE
from newsposts_dagster.runtime.home import Home, open_home


@contextlib.contextmanager
def scratch_home(**config: Any) -> Iterator[Home]:
    """With its own embedded Postgres, set up as a user's is."""
    with tempfile.TemporaryDirectory() as folder:
        basics = {"editors": [{"name": "desk"}], "channels": {"box": {"kind": "outbox"}}}
        Path(folder, CONFIG_FILE).write_text(yaml.safe_dump(basics | config))
        with open_home(Path(folder)) as home:
            yield home


def postgres_of(home: Home) -> psutil.Process:
    return psutil.Process(int((home.store.folder / "postgres/postmaster.pid").read_text().split()[0]))


def total(roots: Iterable[psutil.Process], figure: Callable[[psutil.Process], float]) -> float:
    """Over these processes and all their descendants."""
    found = 0.0
    for process in {each for root in roots for each in (root, *root.children(recursive=True))}:
        with contextlib.suppress(psutil.Error):
            found += figure(process)
    return found


def cpu(process: psutil.Process) -> float:
    """With that of its children that have ended."""
    return sum(process.cpu_times()[:4])


@dataclass
class Cost:
    wall: float = 0
    cpu: float = 0


@contextlib.contextmanager
def measured(*roots: psutil.Process, own: bool = True) -> Iterator[Cost]:
    """`own` counts this process too, with those of its children that end meanwhile, such as a poll's parser."""

    def used() -> float:
        return total(roots, cpu) + own * (time.process_time() + sum(os.times()[2:4]))

    cost, before, began = Cost(), used(), time.perf_counter()
    yield cost
    cost.wall = time.perf_counter() - began
    cost.cpu = used() - before


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
