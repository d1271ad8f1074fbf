"""`serve`, and the doors that it and `up` keep open."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from ipaddress import IPv4Address
from typing import TYPE_CHECKING, Annotated

import typer

from newsposts_dagster.doors.cli.output import show_progress
from newsposts_dagster.doors.cli.session import covered, home_path, whole_home

if TYPE_CHECKING:
    from newsposts_dagster.runtime.home import Home
    from newsposts_dagster.runtime.up.config_watch import ConfigWatch

app = typer.Typer()

DESK_PORT = 3001
USUAL_DAGSTER = "http://127.0.0.1:3000"  # the desk links there, unless the config has `dagster_url`


@contextmanager
def open_doors(
    home: "Home", watch: "ConfigWatch", dagster_url: str, port: int, host: IPv4Address | None
) -> Iterator[tuple[str, Callable[[], "Home"]]]:
    """The desk, the API, the hooks and Slack's socket. Yields the desk's address, and the home as it is at any time."""
    from newsposts_dagster.doors.desk.server import serve_desk
    from newsposts_dagster.doors.slack.listener import listen_to_slack
    from newsposts_dagster.runtime.health.monitor import watch_problems

    def current_home() -> "Home":
        return replace(home, config=watch.config)

    with (
        serve_desk(current_home, port, dagster_url, host) as desk,
        listen_to_slack(current_home),
        watch_problems(current_home),
    ):
        yield desk, current_home


@app.command()
def serve(
    port: Annotated[int, typer.Option("--desk-port", "--port", min=1, max=65535, help="For all of it.")] = DESK_PORT,
    host: Annotated[
        IPv4Address | None,
        typer.Option("--desk-host", "--host", parser=IPv4Address, metavar="IP", help="In place of desk.listen."),
    ] = None,
) -> None:
    """Run the desk, the HTTP API, hooks and Slack's buttons, beside a Dagster of your own."""
    from newsposts_dagster.config import load_config
    from newsposts_dagster.doors.cli.up_output import Announcer
    from newsposts_dagster.runtime.home import data_folder
    from newsposts_dagster.runtime.up.config_watch import ConfigWatch
    from newsposts_dagster.runtime.up.loop import keep_ticking, stop_signal
    from newsposts_dagster.runtime.up.supervisor import up_lock

    show_progress()
    load_config(path := home_path())
    with up_lock(data_folder(path)), whole_home() as (home, _):
        covered(home)  # refuses a name that is no newsroom's
        watch, stopping = ConfigWatch(home), stop_signal()
        with open_doors(home, watch, USUAL_DAGSTER, port, host) as (desk, current_home):
            announcer = Announcer(home, None, desk)
            announcer.ready()
            keep_ticking(home.store, stopping, watch.check, lambda db: announcer.tick(db, current_home()))
