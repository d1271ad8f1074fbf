"""Dagster's webserver, as `up` runs it: behind the guard in its own process, so there is no port that bypasses it."""

import argparse

import dagster as dg
import uvicorn
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget
from dagster_webserver import cli
from dagster_webserver.app import create_app_from_workspace_process_context
from dagster_webserver.version import __version__

from newsposts_dagster.doors.dagster_ui.guard import DagsterGuard
from newsposts_dagster.runtime.dagster.current_home import current_home
from newsposts_dagster.runtime.dagster.ui_token import ui_token


def serve(workspace: str, host: str, port: int, *, sign_in: bool) -> None:
    token = ui_token(current_home().store.folder) if sign_in else None
    with dg.DagsterInstance.get() as instance:
        instance.optimize_for_webserver(
            cli.DEFAULT_DB_STATEMENT_TIMEOUT, cli.DEFAULT_POOL_RECYCLE, cli.DEFAULT_POOL_MAX_OVERFLOW
        )
        with WorkspaceProcessContext(instance, WorkspaceFileTarget([workspace]), __version__) as context:
            uvicorn.run(
                DagsterGuard(create_app_from_workspace_process_context(context), current_home, token),
                host=host,
                port=port,
                access_log=False,  # it would hold the token
                log_level="warning",
                lifespan="off",
                proxy_headers=False,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("workspace")
    parser.add_argument("host")
    parser.add_argument("port", type=int)
    parser.add_argument("--no-sign-in", dest="sign_in", action="store_false")
    serve(**vars(parser.parse_args()))
