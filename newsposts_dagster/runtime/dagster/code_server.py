"""Dagster's code server as `up` runs it: each run is a fork of a warm process, and a thread starts work at once."""

import gc
import importlib
import sys

import dagster as dg

from newsposts_dagster.runtime.dagster.fork_server import fork_runs, start_fork_server
from newsposts_dagster.runtime.dagster.instance import DEFINITIONS
from newsposts_dagster.runtime.dagster.storage import close_connections
from newsposts_dagster.runtime.home import current_home
from newsposts_dagster.runtime.startup import MODEL_IMPORTS, POLL_IMPORTS, STORY_IMPORTS

WAKE = "newsposts_dagster.defs.wake"
PRELOADED = [
    "dagster._grpc.impl",
    "dagster._core.executor.in_process",
    "dagster._core.storage.sqlite_storage",
    "newsposts_dagster.runtime.dagster.storage",
    DEFINITIONS,
    *POLL_IMPORTS,
]


def _warm_up(repository: dg.RepositoryDefinition) -> None:
    """Does once what each run would do before its work. Nothing here may keep a thread or a connection."""
    has_model = any(config.model for config in current_home().config.all_newsrooms.values())
    for module in (*PRELOADED, *STORY_IMPORTS, *(MODEL_IMPORTS if has_model else ())):
        importlib.import_module(module)
    repository.load_all_definitions()
    for job in repository.get_all_jobs():
        _ = job.run_config_schema
    with dg.DagsterInstance.from_ref(dg.DagsterInstance.get().get_ref()) as instance:
        instance.get_concurrency_config()
        # So that SQLAlchemy has compiled these, and the storage knows its columns.
        instance.get_run_by_id("")
        instance.get_asset_records([nothing := dg.AssetKey("nothing")])
        instance.fetch_materializations(dg.AssetRecordsFilter(nothing, asset_partitions=[""]), limit=1)
    close_connections()


def main() -> None:
    from dagster._cli import main as run_dagster

    gc.disable()
    repository = importlib.import_module(DEFINITIONS).defs.get_repository_def()
    start_waking = importlib.import_module(WAKE).start_waking
    if forks := sys.platform == "linux":  # macOS's own libraries do not survive a fork
        _warm_up(repository)
    gc.enable()
    if forks:
        fork_runs(PRELOADED)
        start_fork_server()
    start_waking(repository, sys.argv[sys.argv.index("--socket") + 1])
    run_dagster()  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    main()
