"""`newsposts worker`: a Celery worker for the runs that Dagster's `CeleryRunLauncher` hands out."""

import importlib.util
import os
import uuid
from pathlib import Path

from newsposts_dagster.config import variables
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.runtime.dagster.instance import open_instance
from newsposts_dagster.runtime.home import DATABASE_URL, SECRET_KEY, Home


def require_shared_state(home: Path) -> None:
    """A worker that made a database or a key of its own would know nothing of what the others have done."""
    if missing := [name for name in (DATABASE_URL, SECRET_KEY) if not variables(home).get(name)]:
        raise BadUsage(f"a worker needs {' and '.join(missing)}, set as for newsposts up")
    if not importlib.util.find_spec("dagster_celery"):
        raise BadUsage("a worker needs Celery; install newsposts with its celery extra")


def work(home: Home, runs: int) -> None:
    from dagster_celery.launcher import CeleryRunLauncher
    from dagster_celery.tasks import create_execute_job_task

    os.environ.update(home.environment())
    with home.store.connect() as db, open_instance(db) as instance:
        launcher = instance.run_launcher
    if not isinstance(launcher, CeleryRunLauncher):
        raise BadUsage(f"a worker needs a dagster.yaml in {home.path} whose run_launcher is CeleryRunLauncher")
    create_execute_job_task(launcher.celery)
    launcher.celery.worker_main(
        [
            *("--quiet", "worker", "--without-mingle", "--without-gossip", "--prefetch-multiplier=1"),
            "--max-tasks-per-child=1",  # the definitions follow the config, so each run loads them afresh
            f"--concurrency={runs}",
            f"--hostname={uuid.uuid4().hex[:8]}@%h",
        ]
    )
