"""Every command and every run is a new process, so its imports are a large part of its cost."""

import gc

POLL_IMPORTS = ("newsposts_dagster.clients.http.fetch", "fastfeedparser")  # heavy, and needed by every live poll


def collect_garbage_seldom() -> None:
    """At Python's default rate, the collector takes a sixth of the time that importing Dagster does."""
    gc.set_threshold(50_000, 20, 50)
