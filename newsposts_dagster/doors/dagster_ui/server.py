"""Dagster's webserver, as `up` runs it: behind the guard in its own process, so there is no port that bypasses it."""

import typer
import uvicorn

from newsposts_dagster.doors.dagster_ui.guard import DagsterGuard
from newsposts_dagster.runtime.dagster.webserver import web_app
from newsposts_dagster.runtime.home import current_home, ui_token


def serve(workspace: str, host: str, port: int, sign_in: bool = True) -> None:
    token = ui_token(current_home().store.folder) if sign_in else None
    with web_app(workspace) as app:
        uvicorn.run(
            DagsterGuard(app, current_home, token),
            host=host,
            port=port,
            access_log=False,  # it would hold the token
            log_level="warning",
            lifespan="off",
            proxy_headers=False,
        )


if __name__ == "__main__":
    typer.run(serve)
