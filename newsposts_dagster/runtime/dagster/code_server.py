"""Starts Dagster's code server. Each run's process imports this module first, and so begins with its settings."""

import multiprocessing
import sys
from types import SimpleNamespace

from newsposts_dagster.runtime.startup import POLL_IMPORTS, collect_garbage_seldom

# What most runs import. None of these starts a thread or keeps a connection, so a fork of them is sound.
PRELOADED = [
    "newsposts_dagster.runtime.dagster.code_server",
    "dagster._grpc.impl",
    "newsposts_dagster.runtime.dagster.storage",
    "newsposts_dagster.definitions",
    *POLL_IMPORTS,
    "httpx",
]


def fork_runs() -> None:
    """Dagster spawns a new Python for each run and has no setting for it. The imports then cost more than the run."""
    from dagster._grpc import server

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    vars(server)["multiprocessing"] = SimpleNamespace(get_context=lambda _: context)


if __name__ != "__main__":  # the server itself lives for months, and would pile up each tick's garbage
    collect_garbage_seldom()
else:
    from dagster._cli import main

    if sys.platform == "linux":  # macOS's own libraries do not survive a fork
        fork_runs()
    main()  # type: ignore[no-untyped-call]
