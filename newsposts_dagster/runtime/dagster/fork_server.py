"""Makes each run a fork of a warm process. Dagster would spawn a new Python, whose imports cost more than the run."""

import gc
import multiprocessing
import multiprocessing.forkserver
import multiprocessing.resource_tracker
import multiprocessing.util
import os
from collections.abc import Sequence
from itertools import pairwise
from types import SimpleNamespace

from newsposts_dagster.runtime.startup import collect_garbage_seldom


def fork_runs(preloaded: Sequence[str]) -> None:
    """Dagster has no setting for this. `preloaded` is for a fork server that has to be spawned, if the first dies."""
    from dagster._grpc import server

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(list(preloaded))
    vars(server)["multiprocessing"] = SimpleNamespace(get_context=lambda _: context)


def start_fork_server() -> None:
    """As a fork of this process, so that the two share all that is loaded. Call it before starting any thread."""
    multiprocessing.resource_tracker.ensure_running()
    gc.collect()
    gc.freeze()  # a collection writes to each object that it looks at, and so would copy every page
    util = vars(multiprocessing.util)
    spawn, util["spawnv_passfds"] = util["spawnv_passfds"], _fork
    try:
        multiprocessing.forkserver.ensure_running()
    finally:
        util["spawnv_passfds"] = spawn


def _fork(_python: str, arguments: Sequence[str], kept: Sequence[int]) -> int:
    """In place of starting `python -c CODE` with only these file descriptors."""
    if pid := os.fork():
        return pid
    try:
        for low, high in pairwise([2, *sorted(kept), os.sysconf("SC_OPEN_MAX")]):
            os.closerange(low + 1, high)
        collect_garbage_seldom()  # not in the code server, which lives for months and would pile up each tick's garbage
        exec(arguments[-1], {})
    finally:
        os._exit(0)
